// Package httpserve is the HTTP server behind every port of Synod's that speaks HTTP:
// the store's, the ledger's, the mesh's metrics and the pages. It knows no routes.
//
// # Invariants
//
//   - What a client can hold is bounded: connections, headers, and the time that it
//     may take to speak, to send and to read (server.go).
//   - A web page of another origin reaches no route unless it is listed (browsers.go).
//
// # Sharing a port with gRPC
//
// A connection's first bytes say whether it speaks HTTP/1 (port.go). In the clear, all of
// HTTP/2 is gRPC's. Under TLS, requests go by their content type (sniff.go, streams.go):
//
//	the client offers   its first request   the connection
//	h2 and http/1.1     any                 is served here, and its gRPC calls are relayed
//	h2 alone            is not gRPC         the same
//	h2 alone            is gRPC, or late    is gRPC's alone, which then refuses other requests
//
//rules:class free
package httpserve
