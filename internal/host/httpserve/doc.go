// Package httpserve is the HTTP server behind every port of Synod's that speaks HTTP:
// the store's, the ledger's, the mesh's metrics and the pages. It knows no routes.
//
// # Invariants
//
//   - What a client can hold is bounded: connections, headers, and the time that it
//     may take to speak, to send and to read (server.go).
//   - A web page of another origin reaches no route unless it is listed (browsers.go).
//
// # Left out
//
// It speaks HTTP/1 alone. A port may be shared with a server of HTTP/2, such as gRPC,
// and a connection's first bytes then decide who gets it (port.go).
//
//rules:class free
package httpserve
