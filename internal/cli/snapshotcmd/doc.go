// Package snapshotcmd is the command snapshot, which saves, restores, recovers and imports.
//
//rules:class free
package snapshotcmd
