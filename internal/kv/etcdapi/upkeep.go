package etcdapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// The defaults and limits of [Upkeep]. The first three are etcd's.
const (
	DefaultQuota           = store.DefaultQuota
	DefaultMaxTxnOps       = maxTxnOps
	DefaultMaxRequestBytes = maxRequestBytes
	DefaultAuditInterval   = 5 * time.Minute
	// MostRequestBytes is the most that gRPC lets in.
	MostRequestBytes = maxMessageBytes
)

// Upkeep says what a member does to the store unasked, and how much it lets one
// request do.
type Upkeep struct {
	// Quota becomes the whole cluster's when this member has started, and
	// outlasts it. If negative there is none. Zero leaves the quota as it is,
	// which in a new cluster is [DefaultQuota].
	Quota int64

	// KeepFor or KeepRevisions, if positive, makes the member compact the
	// history that is older.
	KeepFor       time.Duration
	KeepRevisions int64

	// AuditInterval is how often the member, while it leads, has all compare
	// their states. If negative it never does. The default is [DefaultAuditInterval].
	AuditInterval time.Duration
	// AuditAtStart makes it ask for one comparison once it has caught up.
	AuditAtStart bool

	// MaxTxnOps bounds each list of a transaction. The default is [DefaultMaxTxnOps].
	MaxTxnOps int
	// MaxRequestBytes bounds a write. The default is [DefaultMaxRequestBytes].
	MaxRequestBytes int
}

func (u *Upkeep) txnOps() int       { return cmp.Or(u.MaxTxnOps, DefaultMaxTxnOps) }
func (u *Upkeep) requestBytes() int { return cmp.Or(u.MaxRequestBytes, DefaultMaxRequestBytes) }

// The chores look at the store this often, or as their settings need, within limits.
const (
	lookInterval    = time.Second
	minLookInterval = 10 * time.Millisecond
)

type upkeep struct {
	hashing chan struct{} // full while a client's hash is being worked out
}

func (s *Server) startUpkeep() {
	s.upkeep = upkeep{hashing: make(chan struct{}, 1)}
	u := s.cfg.Upkeep
	s.background.Go(s.logAlarms)
	if u.Quota != 0 {
		s.background.Go(s.setQuota)
	}
	if u.KeepFor > 0 || u.KeepRevisions > 0 {
		s.background.Go(s.compactUnasked)
	}
	if s.audits() {
		s.background.Go(newAuditor(s).run)
	}
}

// repeat calls chore at once and then at intervals, until it reports false or the
// server stops.
func (s *Server) repeat(interval time.Duration, chore func() (again bool)) {
	ticker := time.NewTicker(max(interval, minLookInterval))
	defer ticker.Stop()
	for chore() {
		select {
		case <-ticker.C:
		case <-s.running.Done():
			return
		}
	}
}

// proposeUnasked is propose for a chore, which must not hold up Shutdown.
func (s *Server) proposeUnasked(req store.Request) error {
	ctx, cancel := context.WithTimeout(s.running, s.cfg.RequestTimeout)
	defer cancel()
	_, err := s.propose(ctx, req)
	return err
}

// catchUp waits, for as long as the server runs, until this member has applied all
// that was acknowledged before the call. It reports whether it has.
func (s *Server) catchUp() bool { return despiteQuarantine(s.node.Read(s.running, func() {})) == nil }

// catchUpBriefly is catchUp for a call that a member answers even when it is cut off.
func (s *Server) catchUpBriefly(ctx context.Context) {
	if s.hasLeader() {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = s.node.Read(brief, func() {})
	}
}

// logAlarms logs the alarms that come and go, whoever changed them.
func (s *Server) logAlarms() {
	var known []store.Alarm
	s.repeat(lookInterval, func() bool {
		var now []store.Alarm
		s.node.ReadLocal(func() { now = s.store.Peek().Alarms() })
		for _, a := range now {
			if !slices.Contains(known, a) {
				s.cfg.Logger.Error("an alarm is raised"+alarmAdvice[a.Kind], s.describeAlarm(a)...)
			}
		}
		for _, a := range known {
			if !slices.Contains(now, a) {
				s.cfg.Logger.Info("an alarm is cleared", s.describeAlarm(a)...)
			}
		}
		known = now
		return true
	})
}

var alarmAdvice = map[store.AlarmKind]string{
	store.NoSpace: ", and puts are refused; delete keys and compact, or raise the quota",
	store.Corrupt: ", and writes are refused; stop the member whose state differs, move its data directory away and keep it, start the member again, and disarm the alarm",
}

func (s *Server) describeAlarm(a store.Alarm) []any {
	attrs := []any{"alarm", alarmMember(a).Alarm}
	if a.Member != 0 {
		attrs = append(attrs, "of", s.nameOf(a.Member))
	}
	return attrs
}
