// Package script plays scenarios, written in a small language, on a simulated
// cluster. The cluster's checkers watch every step, so a script only has to set
// up its situation, show that it arose, and say how it should end. The scripts
// are in testdata, one behaviour each.
//
// A line is one command, and # begins a comment. WHO is a member, several joined
// by commas, or "all" for those that are running. After each action ten
// milliseconds pass, which is enough for a write to commit.
//
// # The cluster
//
//	engines raft paxos   the script is for these only; by default it is for all
//	set NAME VALUE       before the cluster: seeds, timeout, calls, batch, window, packet, lined-up, open-slots,
//	                     waiting, ballast, writers;
//	                     or second-clusters, with no value, to excuse wiped founders that bootstrap one;
//	                     or by-address, to tell no member the others' names
//	cluster n1 n2 n3     start the founders, and wait until they have formed
//	founders n1 n2 n3    list them, and start none
//	join n4 n5           start new machines, which ask to be let in
//	observe n5           start one that follows without a vote
//	elect n1             let only n1's pre-votes through, until it wins a new term
//	elections WHO        let their pre-votes through; at first, and with "none", nobody's
//	wait 1s
//	count-entries        count log entries from the end of the longest log
//	recount              count packets from now
//
// A list of founders may end with "...", for as many more as the engine needs.
// Without that, a script is not for an engine that needs more.
//
// The next two end the cluster, wipe every disk, and prepare founders for a new one:
// those after "on", or else the first cluster's. The script then starts them.
//
//	restore n1 [on WHO]        from the present state of n1
//	recover WHO COUNT [omitting COUNT] [on WHO]
//	                           from their disks, which have so many undecided commands,
//	                           and so many that are superseded
//	start-founders             start those that the first cluster began with
//
// "cannot-merge WHO" asserts that such a recovery is refused, as their disks hold two histories.
//
// # Callers
//
// A call has a name, by which conditions refer to it. A command's name is also
// its content.
//
//	propose n1 x         make the call, and go on
//	write n1 x ...       propose each, and wait for its success
//	request n1 x         propose with a request id; again, to retry
//	append n1 3          add nameless entries, whose callers give up at once
//	fill n1 40           write nameless commands of 1 KB, one at a time
//	burst n1 b 40        propose them all at once; the call ends with the last of them
//	stream n1 20ms       propose one of those at each interval; "stream off" ends it
//	stream n1 20ms 50ms  the same, from callers who give up after the second time
//	read n1 r            a linearizable read
//	change n1 c +n4 ~n5 -n2   make n4 a voter and n5 a learner, and remove n2; ?n4
//	                     makes it a candidate, *n4 a learner known only by its address,
//	                     and @n1 gives n1 its next address
//	transfer n1 t n2     ask for n2 to lead; with no name, for any other voter
//	snapshot WHO         take one, and wait for it
//
// # The network
//
// PACKETS is [KIND,...] [from WHO] [to WHO], with the kinds of cluster.Describe.
// The last rule that matches a packet decides its fate. Raft's kinds also stand for
// their counterparts in Paxos: append for accept, vote-grant for promise, and so on.
//
//	drop PACKETS, allow PACKETS
//	hold PACKETS         keep them back
//	copy PACKETS         deliver them, and keep a duplicate back
//	release PACKETS      deliver those kept back; there must be some
//	isolate WHO          cut each off from everyone
//	partition WHO WHO    cut the two groups off from each other
//	heal                 forget every rule
//	latency 20ms
//	bandwidth 4000       bytes a second on each link; 0 for no limit
//
// # Faults
//
// Each takes WHO.
//
//	start, stop, kill    a clean stop seals the journal; a kill keeps the page cache
//	seem-gone            the others hear that its process has ended, true or not
//	relocate             put it, while it is down, at its next address
//	list-peers           from its next start it is given every member's address
//	forget-writers       from its next start it is not told who may write
//	run-copy             start a copy of its directory there, which is then called n1.copy
//	stranger             start a blank node with its name, at an address that no member has
//	downgrade, upgrade, hold-version    from its next start, run the last release, this one,
//	                     or this one with that flag
//	skew WHO 5s          set its wall clock so far ahead
//	slow-disk WHO 80ms   each read or write of its journal takes so long
//	supervise            start it again whenever it ends
//	crash                a power cut
//	crash-within WHO 9   a power cut in one of the next so many disk operations
//	pause, stall         freeze the process or its disk, until resume
//	disk-full, disk-free, fail-sync, wipe
//	rot WHO FILE         flip a bit in: identity, snapshot, or a command's journal record
//	spoil                its snapshots differ from the others', until it restarts
//	doubt, stop-doubting from the next slot, its machine doubts its own state, or does not
//	lose WHO FILE        delete that file
//	zero WHO FILE        clear that file from there to its end
//	tear                 end its journal with half a record
//	other-checks         make its journal one that was written with another checksum
//	back-up, put-back    copy a stopped member's directory, and later restore it
//	fork WHO             the others have been rolled back, and will go on without what only
//	                     these hold; "none" if no disk says that it is decided. See cluster.Cluster.Fork.
//	lie WHO LIE [to WHO] tell one of cluster.Lies
//	twin WHO WHO         run a copy too, which alone talks to the second WHO
//	stop-lying           end both
//
// # Assertions
//
//	assert CONDITION     it holds now
//	expect CONDITION     it comes to hold, within twenty seconds
//	during 2s CONDITION  it holds after every event of that time
//
// A condition may begin with "not", which for several members means none. COUNT
// is a number, or one after <= or >=.
//
//	WHO leads | follows n1 | leaderless | term COUNT | running
//	WHO applied x y      exactly these named commands, in this order
//	WHO log 1 1 2        the terms of its entries since count-entries; in Paxos the
//	                     ballots that first proposed them, and 0 for a gap
//	WHO committed COUNT  entries since count-entries
//	WHO journal-files COUNT    segments and spares
//	WHO zeroing          it is filling a new file, to be its journal's spare
//	WHO reusing          its spare is an old segment
//	WHO voters n1 n2 | learners n3    in the membership that it has applied
//	WHO renewed          it has another incarnation than its first
//	WHO moving           its directory records an address that it has yet to probe
//	WHO unchanged        its files are as they were at its back-up
//	WHO listed           the decided membership has its incarnation, and no other of its name
//	WHO tolerates N      more failures, as it reports; "none" if too few answer
//	WHO conflicts n2 n3  the nodes whose history it reports to conflict with its own
//	WHO copied x         it has a copy of that command, among undecided ones that were replaced
//	WHO quarantined
//	WHO awaits n2 n3     founders that have not shown up
//	WHO halted REASON    removed, misplaced, damaged, unreadable, data-lost, disk-full, disk-error, crashed,
//	                     no-writers, no-peer, second-cluster, too-new
//	WHO version COUNT    the cluster's, as it has applied
//	WHO apart            it runs in a second cluster
//	WHO keeps FILE       of such a cluster, in a folder: member, journal or snapshot
//	WHO logged WORDS
//	WHO suspects n1 CHARGE    forgery, equivocation, flooding
//	call x OUTCOME       ok, pending, unknown, busy, invalid, denied, unsupported; or quarantined,
//	                     which its member's status must have shown by then
//	call r saw x y       what the read's member had applied
//	decided n1 n2 [leaving n1 n3]     the voters of the latest decided membership
//	undecided n1 n2 [leaving n1 n3]   those of one that might still be decided
//	sent COUNT PACKETS
//	copies COUNT PACKETS how often the one that was repeated most has been sent
//	log-time-leads COUNT milliseconds by which it is ahead of the world
//	stranded             see cluster.Cluster.Stranded
//	reached PATH COUNT   one of cluster.Paths
//
//rules:class simulated
package script
