package command

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Millis is a flag that takes milliseconds, as etcd's do, or a Go duration.
type Millis time.Duration

// Set implements pflag.Value.
func (m *Millis) Set(s string) error {
	if _, err := strconv.ParseUint(s, 10, 64); err == nil {
		s += "ms"
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < time.Millisecond || d > time.Minute {
		return errors.New("want milliseconds or a duration such as 250ms, from 1ms to 1m")
	}
	*m = Millis(d)
	return nil
}

// Type implements pflag.Value.
func (m *Millis) Type() string { return "ms" }

func (m *Millis) String() string {
	if *m == 0 {
		return "" // so that the help shows no default
	}
	return time.Duration(*m).String()
}

// ByteSize is a flag that takes a number of bytes, with or without a unit.
type ByteSize int64

// Set implements pflag.Value.
func (b *ByteSize) Set(s string) error {
	n, err := humanize.ParseBytes(s)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New("want a size above zero, such as 65536 or 64MiB")
	}
	*b = ByteSize(n)
	return nil
}

// Type implements pflag.Value.
func (b *ByteSize) Type() string { return "size" }

func (b *ByteSize) String() string { return humanize.IBytes(uint64(*b)) }

// Choice is a flag that takes one of a few words, in either case.
type Choice struct {
	Value   string
	Allowed []string
}

// OneOf returns a choice whose default is the first word.
func OneOf(allowed ...string) Choice { return Choice{Value: allowed[0], Allowed: allowed} }

// Set implements pflag.Value.
func (c *Choice) Set(s string) error {
	s = strings.ToLower(s)
	if !slices.Contains(c.Allowed, s) {
		if s == "pow" && slices.Contains(c.Allowed, "raft") {
			return errStoreNeedsFinality
		}
		return fmt.Errorf("want one of %s", strings.Join(c.Allowed, ", "))
	}
	c.Value = s
	return nil
}

// Type implements pflag.Value.
func (c *Choice) Type() string { return strings.Join(c.Allowed, "|") }

func (c *Choice) String() string { return c.Value }

// TLSVersion is a flag that takes etcd's names for the versions of TLS.
type TLSVersion uint16

// Set implements pflag.Value.
func (v *TLSVersion) Set(s string) error {
	version, ok := map[string]TLSVersion{"": 0, "TLS1.2": tls.VersionTLS12, "TLS1.3": tls.VersionTLS13}[strings.ToUpper(s)]
	if !ok {
		return errors.New("want TLS1.2 or TLS1.3")
	}
	*v = version
	return nil
}

// Type implements pflag.Value.
func (v *TLSVersion) Type() string { return "version" }

func (v *TLSVersion) String() string {
	if *v == 0 {
		return ""
	}
	return strings.ReplaceAll(tls.VersionName(uint16(*v)), " ", "")
}

var errStoreNeedsFinality = errors.New("proof of work makes nothing final, so a write could be undone after its reply, " +
	"and a lock granted twice; the store takes raft, paxos or pbft, and only synod ledger takes pow")
