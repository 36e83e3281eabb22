// Package calls decides the answers to clients' calls, whatever protocol they speak.
//
// The code blocks, as the handler of a call does, but only in the methods of a [Member].
// Package member implements that with a node and goroutines, and the simulator with a
// replica and coroutines. So both run the same code.
//
// An error is the node's, a context's or one of this package's, or is wrapped in a [StoreError].
//
//rules:class pure
package calls
