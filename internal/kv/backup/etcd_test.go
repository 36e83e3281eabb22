package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

// These tests are for databases that no sound etcd leaves. compat/ imports real ones.

const testPageSize = 1024

func revisionKey(rev int) []byte {
	return binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, uint64(rev)), '_'), 0)
}

// etcdDatabase has one lease, and a key for each revision from 2 on. A compaction
// at the first has been asked for, and has not finished.
func etcdDatabase(t *testing.T, keys int) []byte {
	path := filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: testPageSize, NoSync: true})
	must(t, err)
	var size int64
	must(t, db.Update(func(tx *bbolt.Tx) error {
		put := func(bucket string, key, value []byte) {
			b, err := tx.CreateBucketIfNotExists([]byte(bucket))
			must(t, err)
			must(t, b.Put(key, value))
		}
		put("meta", []byte("scheduledCompactRev"), revisionKey(2))
		put("lease", []byte("\x00\x00\x00\x00\x00\x00\x00\x07"), []byte{1 << 3, 7, 2 << 3, 60, 3 << 3, 5})
		for rev := 2; rev < 2+keys; rev++ {
			kv, err := proto.Marshal(&mvccpb.KeyValue{
				Key: fmt.Append(nil, "key", rev), Value: []byte("value"), CreateRevision: int64(rev), ModRevision: int64(rev), Version: 1, Lease: 7,
			})
			must(t, err)
			put("key", revisionKey(rev), kv)
		}
		return nil
	}))
	must(t, db.View(func(tx *bbolt.Tx) error { size = tx.Size(); return nil }))
	must(t, db.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	return content[:size]
}

func TestADatabaseNeedsItsChecksumOrLeave(t *testing.T) {
	load, db := loader(t), etcdDatabase(t, 100)
	c, err := load(withChecksum(db), Options{})
	must(t, err)
	v := c.Store.View()
	if ttl, _, _ := v.TimeToLive(7); c.Format != Etcd || v.Revision() != 101 || v.Compacted() != 2 || len(v.LeaseKeys(7)) != 100 || ttl != 60 {
		t.Errorf("it has revision %d, compacted at %d, and a lease of %d s with %d keys", v.Revision(), v.Compacted(), ttl, len(v.LeaseKeys(7)))
	}
	if _, err := load(db, Options{}); !errors.Is(err, ErrNoChecksum) {
		t.Errorf("with no checksum it gave %v", err)
	}
	_, err = load(db, Options{Unchecked: true})
	must(t, err)
	altered := bytes.Replace(withChecksum(db), []byte("value"), []byte("VALUE"), 1)
	if _, err := load(altered, Options{Unchecked: true}); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a wrong checksum it gave %v", err)
	}
	for size := blockSize; size < len(db); size += blockSize {
		if _, err := load(db[:size], Options{Unchecked: true}); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut to %d bytes it gave %v", size, err)
		}
	}
}

// With no checksum some damage must pass. None may crash the program, or give a
// store that a member could not load.
func TestNoDamageToADatabaseCausesAPanic(t *testing.T) {
	load, db, errs := loader(t), etcdDatabase(t, 100), 0
	random := rand.New(rand.NewPCG(1, 1))
	for range 800 {
		damaged := bytes.Clone(db)
		for range 1 + random.IntN(3) {
			reach := []int{pageHeaderSize, 128, testPageSize}[random.IntN(3)] // offsets and counts come first
			damaged[random.IntN(len(db)/testPageSize)*testPageSize+random.IntN(reach)] = byte(random.Uint32())
		}
		c, err := load(damaged, Options{Unchecked: true})
		if err != nil {
			errs++
			continue
		}
		_, err = load(backupOf(t, c.Store, Origin{}), Options{})
		must(t, err)
	}
	if errs == 0 {
		t.Error("no damage was ever noticed")
	}
}

func TestABranchThatLeadsToItselfIsDamage(t *testing.T) {
	load, db, branches := loader(t), etcdDatabase(t, 100), 0
	for page := range len(db) / testPageSize {
		if b := db[page*testPageSize:]; binary.NativeEndian.Uint16(b[8:]) == branchPage {
			binary.NativeEndian.PutUint64(b[pageHeaderSize+8:], uint64(page))
			branches++
		}
	}
	if _, err := load(db, Options{Unchecked: true}); branches == 0 || !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "out of place") {
		t.Errorf("with %d such branches it gave %v", branches, err)
	}
}
