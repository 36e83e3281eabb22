// Package causal writes and reads traces whose events carry vector clocks, and answers
// questions about them. The simulator and real gear nodes share the format.
//
// A trace is JSON Lines: a [Header], an [Event] on each line, and a last line that says
// that there are no more. A writer may add fields and types of its own, which a reader keeps and
// does not judge. A run may be spread over several files, as long as each node's events
// are in one of them, in order.
//
// # What a writer must do
//
//   - Tick a node's own counter once for each event that it writes, and for nothing else.
//     The counter is the event's number, so the 17th of node n1 is named n1:17.
//   - Send with a message the clock of an event that has been written. Merge that before
//     ticking for the receipt, and give the sender's counter in it as [Event.Sent].
//   - Call [Writer.Finish] once all of the run is written, and only then.
//
// [Load] works every clock out again from the events before it, and refuses a trace
// in which one differs. So the clocks of a [Trace] are those of some real run.
//
// # Left out
//
// A trace is read whole into memory. Damage that leaves another valid trace, such as
// a changed text or the loss of a file that nothing refers to, goes unnoticed.
//
//rules:class free
package causal
