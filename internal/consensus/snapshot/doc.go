// Package snapshot writes and reads the file that holds a snapshot: a short
// description (the meta) and a body of any length, both opaque here.
//
// Invariants:
//
//   - Equal meta and body give equal files, however the body was cut into
//     writes. Members can therefore compare digests, and a transfer can go on
//     from another member's copy.
//   - A reader is given no byte before its checksum has been verified.
//   - Any change to a file, a cut or an addition included, gives [ErrDamaged].
//   - Memory is bounded by the meta and one chunk, and is less for small files.
//
// The package leaves out naming, the atomic replacement of one snapshot by the
// next, and transfer. A checksum guards against accidents only: a file from a
// peer that may lie is good once its digest equals one that is trusted.
//
//rules:class pure
package snapshot
