package chain

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// A Hash is a SHA-256. Its text is hexadecimal.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error { return decodeHex(h[:], text, "a hash") }

// An Author is an Ed25519 public key. Its text is hexadecimal.
type Author [ed25519.PublicKeySize]byte

func (a Author) String() string { return hex.EncodeToString(a[:]) }

// MarshalText implements encoding.TextMarshaler.
func (a Author) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, a[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Author) UnmarshalText(text []byte) error { return decodeHex(a[:], text, "an author") }

func decodeHex(into, text []byte, what string) error {
	if len(text) == 2*len(into) {
		if _, err := hex.Decode(into, text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s is %d hexadecimal digits, and not %.80q", what, 2*len(into), text)
}
