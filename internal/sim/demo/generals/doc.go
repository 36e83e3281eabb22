// Package generals runs the oral-messages algorithm OM(m) of Lamport, Shostak and
// Pease, "The Byzantine Generals Problem" (1982), and searches for traitors that
// defeat it.
//
// General 0 commands, and the rest are lieutenants. With f traitors the generals
// run OM(f), which must give:
//
//   - agreement (the paper's IC1): all loyal lieutenants obey the same order;
//   - validity (IC2): if the commander is loyal, that order is the commander's.
//
// Both hold if there are more than 3f generals, and no algorithm can do with fewer.
//
// # What the search covers
//
// A missing message counts as "retreat", so silence gives a traitor nothing new.
// Nor does what traitors tell each other. A strategy is therefore a choice of order
// for each message from a traitor to a loyal general. Lieutenants are alike, so it
// matters only whether the commander is among the traitors; and a traitor may act
// loyally, so f traitors cover fewer.
//
// # Left out
//
// Signed messages, SM(m), and networks in which some generals cannot talk.
//
//rules:class simulated
package generals
