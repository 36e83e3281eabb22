// Package archive keeps a file that only grows, as part of a state that is
// saved now and then. The saved state holds a [Prefix], and not the file's bytes,
// so saving and loading it cost nothing for the size of the archive.
//
// Invariants:
//
//   - The file is synced up to a prefix before anything durable holds that prefix.
//   - Bytes beyond the last durable prefix mean nothing. After a crash they are
//     written again, so the file needs no recovery of its own.
//   - Equal bytes give equal prefixes, however they were cut into appends.
//
// [Check] looks only at a file's end. Rot before that is found only by [Verify], or by
// checksums that the owner has put among the bytes.
//
//rules:class pure
package archive
