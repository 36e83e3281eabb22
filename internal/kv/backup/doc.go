// Package backup reads and writes the files that hold a whole store: Synod's own
// backups, and the snapshots of etcd. It also makes a new cluster of one, or of survivors.
//
//	format.go   the layout of a backup, and writing one
//	read.go     which kind a file is, whether it is whole, and its store
//	etcd.go     what etcd keeps in its database; bolt.go guards against a damaged one
//	etcdauth.go  etcd's users and roles
//	save.go     giving a file its name
//	restore.go  a new member's data directory from a store
//	recover.go  a store from the directories that are left of a cluster
//
// Invariants:
//
//   - A backup holds the store and nothing of the members, sessions or log, so it
//     serves a cluster of any size and any engine.
//   - Users, roles and whether authentication is on are part of the store. They are kept
//     or the file is refused, unless the caller asks to drop them.
//   - Nothing is loaded from a file whose checksum is wrong. A cut or any other
//     change to a backup gives [ErrDamaged].
//   - No file, however damaged, causes a panic.
//
// The checksum guards against accidents only, and a backup is not encrypted.
//
//rules:class free
package backup
