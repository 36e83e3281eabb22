// Package ledgerapi is a ledger's JSON API: the routes that serve a node, and a
// client of them. docs/ledger.md lists the routes.
//
// It leaves listening, TLS and the checks on browsers to its caller. Requests need no
// credentials of their own, since every transaction is signed.
//
//rules:class free
package ledgerapi
