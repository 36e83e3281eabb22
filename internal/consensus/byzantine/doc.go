// Package byzantine holds what a member needs if some of its peers may lie.
//
//	signer.go        who made a request, cast a vote or gave a consent
//	endorsements.go  which bootstrap record is the cluster's
//	overdue.go       holding the leader to its job
//	suspects.go      what peers were caught at
//
// The ordering itself is the engine's. What else a member does otherwise is listed in the
// replica's trust policy.
//
//rules:class pure
package byzantine
