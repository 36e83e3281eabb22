// Package oncewire is the protocol between package once and a member, so that
// neither imports the other.
//
// A tagged write is etcd's request and reply, sent to a method of the same name
// in [Service]. A server that knows no tags thus refuses it unread, where it
// would ignore a mere header and run each retry.
//
// A client first asks [TicketMethod] for a ticket. Each write then carries a
// [Tag] in its metadata, and the member answers with trailers.
//
//rules:class free
package oncewire
