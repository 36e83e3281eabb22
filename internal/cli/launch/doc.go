// Package launch turns the flags that the store and the ledger share into a running member, and
// stops it again.
//
//rules:class free
package launch
