package admission

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/base/recent"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
)

// ErrTooManyGuesses refuses a password unchecked.
var ErrTooManyGuesses = errors.New("too many wrong passwords have come from this address; wait a few seconds")

// maxGuessers is how many accounts are remembered for sure.
const maxGuessers = 1 << 14

// An allowance is so many wrong passwords at once, and after that one in each interval.
type allowance struct {
	burst    int64
	interval time.Duration
}

// The second is the larger, so a client that keeps sending one stale password does not shut out its neighbours.
var (
	forOneUser = allowance{burst: 32, interval: time.Second}
	forAnyUser = allowance{burst: 256, interval: time.Second / 4}
)

// A guesser is a source, as far as it tries one user, or any.
type guesser struct {
	source, user string
	allowance
}

// Guesses bounds the rate of wrong passwords from each source. It has no bound for a user
// over all sources, with which a guesser could lock out the rightful user. Right passwords cost nothing.
type Guesses struct {
	lock calls.Locker
	// paidUp has the time at which each guesser has its whole allowance again.
	paidUp recent.Map[guesser, time.Time]
}

// NewGuesses returns an account in which nobody has guessed.
func NewGuesses(lock calls.Locker) *Guesses { return &Guesses{lock: lock} }

func guessers(source, user string) [2]guesser {
	if len(user) > auth.MaxNameBytes {
		user = "" // no user has either name
	}
	return [2]guesser{{source, user, forOneUser}, {source, "", forAnyUser}}
}

// Allow returns an error if a source may not try a user's password now.
func (g *Guesses) Allow(source, user string, now time.Time) error {
	g.lock.Lock()
	defer g.lock.Unlock()
	for _, each := range guessers(source, user) {
		if paidUp, _ := g.paidUp.Get(each); paidUp.After(now.Add(time.Duration(each.burst-1) * each.interval)) {
			return ErrTooManyGuesses
		}
	}
	return nil
}

// Wrong counts a wrong password.
func (g *Guesses) Wrong(source, user string, now time.Time) {
	g.lock.Lock()
	defer g.lock.Unlock()
	for _, each := range guessers(source, user) {
		paidUp, _ := g.paidUp.Get(each)
		if paidUp.Before(now) {
			paidUp = now
		}
		g.paidUp.Set(each, paidUp.Add(each.interval), maxGuessers)
	}
}
