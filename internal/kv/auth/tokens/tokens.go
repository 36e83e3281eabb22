// Package tokens spells tokens for clients, in the forms that etcd's --auth-token selects.
//
// A simple token is the seed of its login, and lasts for as long as it is in use. A JWT has
// etcd's claims, and that seed as one more. It expires at a fixed time. A JWT that was
// signed elsewhere has no seed, and stands on its signature alone.
//
//rules:class free
package tokens

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/synod/synod/internal/kv/auth"
)

// DefaultTTL is etcd's, for both forms.
const DefaultTTL = 5 * time.Minute

// ErrNoIssue is the cause when a form gives out no tokens.
var ErrNoIssue = errors.New("this member gives out no tokens")

// A Form writes and reads the text of tokens. Any number of goroutines may use it.
type Form interface {
	// Life returns that of a new token, or an [ErrNoIssue].
	Life() (auth.Life, error)
	// Spell returns the text of a new token, whose claims have no expiry yet.
	Spell(auth.Claims) (string, error)
	// Read returns what a text claims, unless it is malformed, forged or out of date.
	Read(text string) (auth.Claims, bool)
}

// Parse returns the form that a value of --auth-token names, and reads its files. The ttl is that of simple tokens.
func Parse(value string, ttl time.Duration, logger *slog.Logger) (Form, error) {
	parts, options := strings.Split(value, ","), map[string]string{}
	for _, option := range parts[1:] {
		name, setting, ok := strings.Cut(option, "=")
		if _, repeated := options[name]; !ok || repeated {
			return nil, errors.New("each option must be of the form NAME=VALUE, and come once")
		}
		options[name] = setting
	}
	switch parts[0] {
	case "simple":
		return Simple{ttl}, nil
	case "jwt":
		return parseJWT(options, logger)
	case "":
		return none{}, nil
	}
	return nil, errors.New("it must be simple, or begin with jwt, as in jwt,sign-method=RS256,priv-key=FILE")
}

// Simple is the form of tokens that are their seeds.
type Simple struct {
	// TTL is how long a token lasts when it is not in use.
	TTL time.Duration
}

// Life implements [Form].
func (s Simple) Life() (auth.Life, error) { return auth.Life{TTL: s.TTL, Slides: true}, nil }

// Spell implements [Form].
func (Simple) Spell(c auth.Claims) (string, error) { return spellSeed(c.Token), nil }

// Read implements [Form].
func (Simple) Read(text string) (auth.Claims, bool) {
	seed := readSeed(text)
	return auth.Claims{Token: seed}, seed != nil
}

var seedEncoding = base64.RawURLEncoding.Strict()

func spellSeed(seed *auth.Seed) string { return seedEncoding.EncodeToString(seed[:]) }

// readSeed returns nil unless text is a seed.
func readSeed(text string) *auth.Seed {
	b, err := seedEncoding.DecodeString(text)
	if err != nil || len(b) != len(auth.Seed{}) {
		return nil
	}
	return new(auth.Seed(b))
}

// none is the form of a member that knows callers by their certificates alone.
type none struct{}

var errNone = fmt.Errorf("%w, as its --auth-token is empty; use a client certificate", ErrNoIssue)

func (none) Life() (auth.Life, error)          { return auth.Life{}, errNone }
func (none) Spell(auth.Claims) (string, error) { return "", errNone }
func (none) Read(string) (auth.Claims, bool)   { return auth.Claims{}, false }
