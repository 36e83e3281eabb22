// Package launch has the flags that the store and the ledger share, for one node and for a whole
// cluster in one process, and turns them into configurations for package lifecycle to run.
//
//rules:class free
package launch
