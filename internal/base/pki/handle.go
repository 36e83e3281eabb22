package pki

import "errors"

// A Handle is what a synod.TLS is defined as. That type has none of its methods, so users
// see nothing of the source, and the public packages reach it by a conversion.
type Handle struct{ source *Source }

// Handle returns a handle of s.
func (s *Source) Handle() *Handle { return &Handle{s} }

// Source returns nil for the zero Handle.
func (h *Handle) Source() *Source { return h.source }

// Borrow returns what gives the current identity, or an error unless that covers a
// host:port. It binds the source to no member, as one may be using it too.
func (h *Handle) Borrow(address string) (func() *Identity, error) {
	if h.source == nil {
		return nil, errors.New("the TLS settings are empty; make them with synod.NewTLS or synod.LoadTLS")
	}
	if err := Covers(h.source.Current().chain[0], address); err != nil {
		return nil, errors.New(Explain(err))
	}
	return h.source.Current, nil
}
