// Package simdisk is a [process.Disk] in memory that fails as real disks do.
//
// It keeps two copies of everything: what the page cache shows, and what is
// durable. Sync and SyncDir copy from the first to the second. A process crash
// leaves both alone, and a power cut decides, sector by sector and entry by
// entry, what made it across.
//
// Invariants:
//
//   - The same calls with the same random source give the same bytes.
//   - What was synced is kept, until Rot, Zero, Cut or Wipe is aimed at it.
//   - A rename is atomic: no file ever has two names.
//   - A write and its sync cost in proportion to the bytes written.
//
// The package leaves out time, which is the simulator's, and locking: a Disk is
// for one goroutine. Writing over existing bytes never needs space, which is not
// so on a copy-on-write file system.
//
//rules:class simulated
package simdisk
