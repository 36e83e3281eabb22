// Package offset estimates how far another machine's wall clock is from ours, with
// an error bound that assumes nothing about the network.
//
// A round trip has four times:
//
//	remote        remoteReceived --- remoteSent          its wall clock
//	             /                             \
//	local    sent                               received     our monotonic clock
//
// When the reply arrives, the remote clock reads at least remoteSent, as the reply
// took some time. It reads at most remoteReceived plus the whole trip, as the request
// did too. That span holds however the delay was shared between the two directions.
// It moves on with our monotonic clock, and widens by the drift that is allowed
// for. The spans of the last [Window] trips all hold, so their intersection does. It
// is as narrow as the quickest request and the quickest reply make it, even if they
// belong to different trips. The estimate is its middle, and the bound half its width.
//
// # Steps
//
// Our own wall clock is read only when an estimate is asked for, so a step in it
// shows at once and exactly. A step in the remote clock cannot show before the next
// trip. That trip then contradicts the earlier ones, which are dropped. A step of
// less than a round trip may contradict nothing: for up to Window trips the estimate
// can then be outside its bound, though never off by more than the span of the latest
// trip. A monotonic clock that stood still while our machine slept acts as a remote step.
//
//rules:class pure
package offset
