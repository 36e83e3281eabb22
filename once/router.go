package once

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/endpointsharding"
	"google.golang.org/grpc/balancer/roundrobin"
	"google.golang.org/grpc/connectivity"
)

const (
	// shunSpell is for how long an endpoint that failed a write is a last resort.
	shunSpell = 10 * time.Second
	// An attempt gets four times what writes have been taking, within these bounds.
	minTimeout = 500 * time.Millisecond
	maxTimeout = 8 * time.Second
)

// A router chooses the endpoint for each attempt. It stays with one that says it
// leads, and otherwise takes them in turn, which soon finds the leader. As a hint
// names no address, it can lead nowhere but to the client's own endpoints.
type router struct {
	mu      sync.Mutex
	leader  string
	failed  map[string]time.Time // when each endpoint last did, if within shunSpell
	next    int
	latency time.Duration // a moving average over answered attempts
}

// choose returns an index into ready, which is not empty.
func (r *router) choose(ready []string, now time.Time) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(ready, r.leader); i >= 0 {
		return i
	}
	maps.DeleteFunc(r.failed, func(_ string, at time.Time) bool { return now.Sub(at) > shunSpell })
	best := (r.next + 1) % len(ready)
	for first, step := best, 1; step < len(ready); step++ {
		if i := (first + step) % len(ready); r.failed[ready[i]].Before(r.failed[ready[best]]) {
			best = i
		}
	}
	r.next = best
	return best
}

func (r *router) noteAnswer(endpoint string, leads bool, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failed, endpoint)
	r.latency += (took - r.latency) / 8
	if leads {
		r.leader = endpoint
	} else if r.leader == endpoint {
		r.leader = ""
	}
}

func (r *router) noteFailure(endpoint string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed == nil {
		r.failed = map[string]time.Time{}
	}
	r.failed[endpoint] = now
	if r.leader == endpoint {
		r.leader = ""
	}
}

// timeout returns how long a write's first attempt may take. It follows the
// cluster's pace, so that retries do not add to an overload.
func (r *router) timeout() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return min(max(4*r.latency, minTimeout), maxTimeout)
}

const policyName = "synod_once"

func init() { balancer.Register(policy{}) }

// policy is gRPC's round robin, except that a router places tagged writes.
type policy struct{}

func (policy) Name() string { return policyName }

func (policy) Build(conn balancer.ClientConn, opts balancer.BuildOptions) balancer.Balancer {
	return balancer.Get(roundrobin.Name).Build(pickerSetter{conn}, opts)
}

// A pickerSetter wraps each picker that round robin makes.
type pickerSetter struct{ balancer.ClientConn }

func (s pickerSetter) UpdateState(state balancer.State) {
	p := &picker{roundRobin: state.Picker}
	children := slices.Clone(endpointsharding.ChildStatesFromPicker(state.Picker))
	slices.SortFunc(children, func(a, b endpointsharding.ChildState) int { return strings.Compare(addressOf(a), addressOf(b)) })
	for _, child := range children {
		if child.State.ConnectivityState == connectivity.Ready {
			p.ready, p.pickers = append(p.ready, addressOf(child)), append(p.pickers, child.State.Picker)
		}
	}
	state.Picker = p
	s.ClientConn.UpdateState(state)
}

func addressOf(child endpointsharding.ChildState) string {
	if len(child.Endpoint.Addresses) == 0 {
		return ""
	}
	return child.Endpoint.Addresses[0].Addr
}

type picker struct {
	roundRobin balancer.Picker
	ready      []string          // the endpoints that are connected
	pickers    []balancer.Picker // one for each of them
}

// A route goes with an attempt, in its context, and learns where it was sent.
type route struct {
	router   *router
	endpoint string
}

type routeKey struct{}

func (p *picker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	r, routed := info.Ctx.Value(routeKey{}).(*route)
	if !routed || len(p.ready) == 0 {
		return p.roundRobin.Pick(info)
	}
	i := r.router.choose(p.ready, time.Now())
	r.endpoint = p.ready[i]
	return p.pickers[i].Pick(info)
}
