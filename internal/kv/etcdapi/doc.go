// Package etcdapi serves etcd's API from a [member.Session]. It checks requests by
// etcd's rules, turns them into the store's commands and reads, and words the answers
// as etcd does. It holds no replicated state, and sees the store only as the member shows it.
// The same port carries Synod's own calls: those of packages admin and oncewire.
//
// Each listener carries gRPC and HTTP, which package httpserve tells apart. Where one connection
// may carry both, its gRPC calls are relayed (relay.go). HTTP has health, metrics and the JSON routes,
// which are a client of the gRPC services (gateway.go) and also take WebSockets (websocket.go).
//
// # Invariants
//
//   - A write whose outcome is unknown never fails with a code that makes etcd's
//     client send it again.
//   - No lock and no view is held while a reply is sent. One above 64 KiB has a share of a budget
//     from before it is encoded until it has been written (send.go).
//   - Every call passes one admission, whether it came as gRPC or as JSON.
//   - A request above 64 KiB is received or inflated only once its caller is admitted, and
//     there is room for it (intake.go). A smaller one never waits for such a request.
//   - A method is served only if access.go says who may call it. That table turns callers
//     away early. What they may read and write is decided by the store, call by call.
//
// # Who calls
//
// A call is from the user of its token. Without one it is from the common name of its
// certificate, if [Auth.CertificateNames] is set and the call is not JSON. Health probes,
// metrics and /version ask for neither.
//
// A server that strangers can reach serves no client while authentication is off (closed.go).
//
// # Left out
//
// Downgrades answer Unimplemented. docs/limits.md lists
// the limits, and docs/etcd.md the differences from etcd.
//
//rules:class free
package etcdapi
