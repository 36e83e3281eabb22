// Package ledgercmd is the command ledger.
//
//rules:class free
package ledgercmd
