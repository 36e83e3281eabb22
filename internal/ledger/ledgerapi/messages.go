package ledgerapi

import (
	"errors"
	"net/http"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

// Info describes a ledger.
type Info struct {
	Ledger   ledger.Hash    `json:"ledger"`
	Head     ledger.Head    `json:"head"`
	Finality string         `json:"finality"`
	Charter  ledger.Charter `json:"charter"`
}

// A Block comes with its hash.
type Block struct {
	Hash ledger.Hash `json:"hash"`
	ledger.Block
}

type (
	nextReply struct {
		Next uint64 `json:"next"`
	}
	appendRequest struct {
		Transactions transactionList `json:"transactions"`
	}
	appendReply struct {
		Outcomes []outcome `json:"outcomes"`
	}
	outcome struct {
		Receipt *ledger.Receipt `json:"receipt,omitempty"`
		problem
	}
	problem struct {
		Code    string `json:"code,omitempty"`
		Message string `json:"error,omitempty"`
	}
)

var (
	errBadRequest = errors.New("bad request")
	// ErrUnavailable means that a node could not answer. An append may yet take effect.
	ErrUnavailable = errors.New("unavailable")
)

// failures lists what a whole request can fail with, besides chain.Reasons. The last
// stands for any other.
var failures = []struct {
	code   string
	status int
	err    error
}{
	{"bad-request", http.StatusBadRequest, errBadRequest},
	{"too-large", http.StatusRequestEntityTooLarge, ledger.ErrTooLarge},
	{"not-found", http.StatusNotFound, ledger.ErrNotFound},
	{"not-permitted", http.StatusForbidden, synod.ErrNotPermitted},
	{"unavailable", http.StatusServiceUnavailable, ErrUnavailable},
}

func refusalOf(err error) problem {
	if err == nil {
		return problem{}
	}
	return problem{chain.Reasons[chain.ReasonOf(err)].Code, err.Error()}
}

func failureOf(err error) (status int, p problem) {
	for _, f := range failures {
		if status, p = f.status, (problem{f.code, err.Error()}); errors.Is(err, f.err) {
			break
		}
	}
	return status, p
}

// remoteError is a problem as a client sees it.
type remoteError struct{ problem }

func (e remoteError) Error() string { return e.Message }

func (e remoteError) Unwrap() error {
	for _, reason := range chain.Reasons {
		if reason.Code == e.Code {
			return reason.Err
		}
	}
	for _, f := range failures {
		if f.code == e.Code {
			return f.err
		}
	}
	return nil
}

// settling is ample time for a transaction to get deep enough. Under an engine it is zero.
func settling(c ledger.Charter) time.Duration { return time.Duration(4*c.Depth+20) * c.Interval }
