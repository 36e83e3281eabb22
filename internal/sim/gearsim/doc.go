// Package gearsim runs gear networks in the simulator, and checks them.
//
// A seed draws a network with small queues, and a bank on it: gears take and peek at
// coins here and at their neighbours, and put the same sum back in new coins. Nodes
// take snapshots all the while. The checkers keep their own books, from what the gears
// were given and what they asked for, and read nothing inside a node.
//
// # Properties
//
//	once          no coin is taken twice, or is in a snapshot twice
//	order         a gear's puts to one queue leave it in order
//	no-loss       each coin is taken or still there, unless a crash explains it
//	conservation  a snapshot has the bank's total, or after a crash no more
//	bounded       no queue holds more than its limit
//	sound         termination and deadlock are reported only when true
//	complete      and are reported when true, with nothing reserved
//	progress      once the faults heal, gears run until none can
//	no-error      no node panics, refuses a frame or fails a gear unasked
//
//rules:class simulated
package gearsim
