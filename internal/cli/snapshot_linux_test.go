package cli

import (
	"errors"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	"google.golang.org/protobuf/proto"
)

// emptyEtcdDatabase makes what etcd holds before its first write, but with
// a root user and authentication on. Real ones are for compat/.
func emptyEtcdDatabase(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, keyErr := tx.CreateBucket([]byte("key"))
		_, metaErr := tx.CreateBucket([]byte("meta"))
		auth, authErr := tx.CreateBucket([]byte("auth"))
		users, usersErr := tx.CreateBucket([]byte("authUsers"))
		root, rootErr := proto.Marshal(&authpb.User{Name: []byte("root"), Roles: []string{"root"}})
		if err := errors.Join(keyErr, metaErr, authErr, usersErr, rootErr); err != nil {
			return err
		}
		return errors.Join(users.Put([]byte("root"), root), auth.Put([]byte("authEnabled"), []byte{1}))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBackupsManual(t *testing.T) {
	t.Parallel()
	const serve = "serve --listen-client-urls http://$A0 --listen-peer-urls http://$A1"
	runManual(t, "backups.md", map[string]string{
		"snapshot save": "start old " + serve + " --name a --data-dir old\nawait old ready\nexits 0 put k v $E $D\n" +
			"exits 0 %s $E $D\nstdout '^Saved revision 2 to backup.db '",
		"snapshot status backup.db": "exits 0 %s\nstdout '^keys +1$'\nexits 0 put k later $E $D",
		"snapshot restore":          "exits 0 %s\nstdout '^revision +set from the clock'\nstdout '^founders +n1, n2, n3$'",
		"snapshot recover --from old --from other --dry-run": "exits 1 %[1]s\nstderr 'running member'\nsignal old KILL\nended old -1\nsymlink other -> old\n" +
			"exits 0 %[1]s\nstdout '^survivor +a in old,'\nstdout '^revision +3$'",
		"snapshot recover --from old --from other --data-dir": "exits 0 %s\nstart new " + serve + " --name a --data-dir new\nawait new ready\n" +
			"exits 0 get k $E $D\nstdout '^later$'",
		"snapshot recover --from old --from other --save": "exits 0 %s\nexits 0 snapshot status recovered.db\nstdout '^revision +3$'",
	})
}

func TestMovingFromEtcdManual(t *testing.T) {
	t.Parallel()
	runManual(t, "etcd.md", map[string]string{
		"snapshot status etcd.db": "cp '" + emptyEtcdDatabase(t) + "' etcd.db\nexits 1 %[1]s\nstderr 'add --skip-hash-check'\n" +
			"exits 0 %[1]s --skip-hash-check\nstdout '^format +etcd$'",
		"snapshot import": "exits 1 %[1]s --skip-hash-check --engine pbft\nstderr 'add --root-password-file'\n! exists imported\n" +
			"exits 0 %[1]s --skip-hash-check\nstdout '^access +1 user and 0 roles, with authentication on$'\nstdout '^revision +1$'\n" +
			"exits 0 snapshot restore etcd.db --data-dir bumped --skip-hash-check --drop-auth\nstderr 'AUTHENTICATION WAS ON'\n" +
			"stdout '^revision +set from the clock'\nstdout '^access .* off$'",
	})
}
