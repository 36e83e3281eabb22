// Package journal is a member's write-ahead log: an append-only sequence of
// opaque records, kept in numbered segment files on a [process.Disk].
//
// Its hard job is to tell, after a crash, a tail that was never synced from
// synced data that was damaged later. The first may be dropped, as nobody was
// told of it. Dropping the second would make the member forget a promise.
//
// Invariants:
//
//   - What Append has acknowledged, Recover visits, in order, unless it was
//     released. Of a group that was not acknowledged, Recover visits a prefix.
//   - Recover changes no file. Once Resume has succeeded, what was visited is
//     durable, and the tail that was dropped never comes back.
//   - A journal that passes none of this program's checks is never taken for empty.
//   - No crash, power cut, failed sync or full disk is reported as damage.
//   - A change to sealed data is either reported as [ErrDamaged] or harmless.
//   - Only the last group of the last segment is ever unsynced.
//
// Between a group's sync and the next Append or Seal, nothing on the disk says
// that the sync happened. One wrong bit in a record of that group is put right.
// Worse damage to it passes for an unsynced tail, and so does the loss of all that
// follows the seal: the last group, and less than 32 KiB before it. A seal that a
// power cut has torn says nothing, and then only the records vouch for each other.
//
// The package leaves out what records mean, truncation (a later record
// supersedes an earlier one at replay), and repair, which takes the peers. Its
// checks guard against accidents, and against values that were made to deceive it,
// but not against someone who can read its files.
//
//rules:class pure
package journal
