// Package ledgersim runs the ledger under the random search, and measures a private miner.
//
// Under an engine the ledger is a workload, so the cluster's own checkers watch it too.
// Under proof of work this package inflicts the search's schedule of faults on nodes of
// its own, and keeps every header that was ever a tip, to judge their choices by.
//
// Mining is real SHA-256 at a difficulty of some tens, and a node's hash power is the
// number of tries in a job of fixed length. A keyed hash stands in for Ed25519, which
// would take most of a run's time. The queues of package ledger, which are not pure,
// are left to its own tests.
//
//rules:class simulated
package ledgersim
