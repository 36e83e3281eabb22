// Package admission bounds what a member's clients can make it hold. A [Gate] decides which
// calls and streams are served at all, and a [Budget] makes large replies take turns. [Guesses]
// bounds the rate of wrong passwords.
//
// All are given their lock, their timers and their way to wait, so the server and the
// simulator run the same code.
//
// # Invariants
//
//   - A request that is refused has not begun, and takes up nothing.
//   - A request is refused only for the sake of its own [Class]. So no number of writers or
//     watchers keeps a holder from renewing its lease.
//   - A member in quarantine admits only what an operator needs to find out why.
//   - Replies that are unsent have no more bytes of their own than the budget's three pools.
//   - A connection that is not read holds up the others for [BudgetLimits.Overdue] at most, or if the
//     slow pool is full, until it is hung up on. No other connection ever is.
//
//rules:class pure
package admission
