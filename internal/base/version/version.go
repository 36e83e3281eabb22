package version

import (
	"errors"
	"fmt"
)

// A Number is a cluster version.
type Number uint64

// The versions.
const (
	// V1 is that of the first release.
	V1 Number = iota + 1
	// V2 is the first that a log entry leads to.
	V2

	// Latest is the greatest that this release speaks.
	Latest = V2
)

// ErrTooNew reports data or a cluster that only a later release understands.
var ErrTooNew = errors.New("a later release of Synod is needed")

// TooNew returns an ErrTooNew for something that has a greater version than is spoken here.
func TooNew(what string, has, speaks Number) error {
	return fmt.Errorf("%w: %s has cluster version %d, and this release speaks up to %d", ErrTooNew, what, has, speaks)
}
