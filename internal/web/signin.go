package web

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/recent"
	"github.com/synod/synod/internal/kv/auth"
)

const (
	maxSessions = 1024
	sessionLife = 12 * time.Hour
)

// errSignIn makes the page forget what it has shown, and ask for a password.
var errSignIn = errors.New("authentication is on; sign in")

// sessions are those who have signed in to one dashboard. A browser holds a random secret,
// which is no token of the store's and opens nothing else. It sends that in a header, as a
// cookie would also go to every other port of the host, and with other pages' requests.
type sessions struct {
	mu     sync.Mutex
	byHash recent.Map[[sha256.Size]byte, session]
}

type session struct {
	caller auth.Caller
	ends   time.Time
}

func (s *sessions) begin(caller auth.Caller, now time.Time) (secret string) {
	secret = rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byHash.Set(sha256.Sum256([]byte(secret)), session{caller, now.Add(sessionLife)}, maxSessions)
	return secret
}

// callerOf returns the anonymous caller for a request that is of no session.
func (s *sessions) callerOf(r *http.Request, now time.Time) auth.Caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, _ := s.byHash.Get(hashedSecret(r)); now.Before(found.ends) {
		return found.caller
	}
	return auth.Caller{}
}

func (s *sessions) end(r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.byHash.Get(hashedSecret(r)); known { // or a stranger could crowd the others out
		s.byHash.Set(hashedSecret(r), session{}, maxSessions)
	}
}

func hashedSecret(r *http.Request) [sha256.Size]byte {
	return sha256.Sum256([]byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
}

type credentials struct {
	User     string `json:"user"`
	Password string `json:"password"`
}

// signIn answers with the secret of a new session, which is empty if authentication is off.
func (d *Dashboard) signIn(r *http.Request) (any, error) {
	given, err := readOrder[credentials](r)
	if err != nil {
		return nil, errors.New("the request cannot be read") // the cause would quote it
	}
	from := d.freshest()
	if from.Source == nil {
		return nil, errors.New("every member is stopped, so no password can be checked; run synod dev again")
	}
	caller, err := from.Source.SignIn(r, given.User, given.Password)
	if err != nil || caller == (auth.Caller{}) {
		return "", err
	}
	return d.sessions.begin(caller, time.Now()), nil
}

func (d *Dashboard) signOut(r *http.Request) (any, error) {
	d.sessions.end(r)
	return struct{}{}, nil
}
