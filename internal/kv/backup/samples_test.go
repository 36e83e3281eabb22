package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/offline"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/golden"
)

// sampleSets returns the archives in testdata/samples. Each has files as some release wrote
// them, or as the next will. Every later release must read them.
func sampleSets(t *testing.T) map[string]fs.FS {
	names, err := filepath.Glob("testdata/samples/*.zip")
	must(t, err)
	sets := map[string]fs.FS{}
	for _, name := range names {
		archive, err := zip.OpenReader(name)
		must(t, err)
		t.Cleanup(func() { must(t, archive.Close()) })
		sets[filepath.Base(name)] = archive
	}
	return sets
}

func readSample(t *testing.T, files fs.FS, name string) []byte {
	t.Helper()
	content, err := fs.ReadFile(files, name)
	must(t, err)
	return content
}

// versionsOf reads each format's version from the files themselves. That of a file
// follows its magic, and that of what it holds is the first byte after its header.
func versionsOf(t *testing.T, files fs.FS) (versions string) {
	const ofFile, ofMeta = 8, 20
	for _, format := range []struct {
		name, pattern string
		offset        int
	}{
		{"snapshot file", "raft/n1/member", ofFile},
		{"identity", "raft/n1/member", ofMeta},
		{"replicated state", "raft/n1/snapshot-*", ofMeta},
		{"seed", "seed/*", ofMeta},
		{"journal", "raft/n1/journal-*-0*", ofFile},
		{"backup", "backup", ofFile},
		{"store", "backup", headerSize},
	} {
		names, err := fs.Glob(files, format.pattern)
		if must(t, err); len(names) == 0 {
			t.Fatalf("there is no file %s", format.pattern)
		}
		versions += fmt.Sprintf("%s %d, ", format.name, readSample(t, files, names[0])[format.offset])
	}
	return versions + fmt.Sprint("engines ", enginesOf(files))
}

func enginesOf(files fs.FS) []string {
	return slices.DeleteFunc(engines.Names(), func(name string) bool {
		_, err := fs.Stat(files, name)
		return err != nil
	})
}

func TestThePresentFormatsHaveSamples(t *testing.T) {
	const dir = "internal/kv/backup/testdata/samples/"
	fresh, next := makeSamples(t), 1
	for name, kept := range sampleSets(t) {
		released := golden.Released(t, dir+name)
		if versionsOf(t, kept) == versionsOf(t, fresh) && (released || !golden.Recording()) {
			return
		}
		if released {
			next++
		}
	}
	if !golden.Recording() {
		t.Fatalf("no samples have %s; run `make samples`", versionsOf(t, fresh))
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(t, errors.Join(w.AddFS(fresh), w.Close()))
	golden.Record(t, fmt.Sprintf("%s%d.zip", dir, next), archive.Bytes())
}

// describeStore lists all that a store holds, apart from times and slots. What it
// prints is in the samples, so it must not change.
func describeStore(t *testing.T, v *store.View) string {
	var b strings.Builder
	fmt.Fprintf(&b, "revision %d, compacted at %d, quota %d\n", v.Revision(), v.Compacted(), v.Quota())
	for rev := v.Compacted(); rev <= v.Revision(); rev++ {
		res, err := v.Range(&store.Range{Span: store.Span{Key: []byte{0}, End: []byte{0}}, Revision: rev})
		must(t, err)
		for _, kv := range res.KVs {
			fmt.Fprintf(&b, "at %d: %q=%q create %d mod %d version %d lease %d\n", rev, kv.Key, kv.Value, kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease)
		}
	}
	for _, id := range v.Leases() {
		ttl, _, _ := v.TimeToLive(id)
		fmt.Fprintf(&b, "lease %d of %d s holds %q\n", id, ttl, v.LeaseKeys(id))
	}
	for _, a := range v.Alarms() {
		fmt.Fprintf(&b, "alarm %d of member %d\n", a.Kind, a.Member)
	}
	for _, f := range v.CorruptionCheck().Findings {
		fmt.Fprintf(&b, "audit at revision %d: member %d has verdict %d\n", v.CorruptionCheck().Began.Revision, f.ID, f.Verdict)
	}
	return b.String()
}

func checkContents(t *testing.T, files fs.FS, what string, s *store.Store) {
	t.Helper()
	if got, want := describeStore(t, s.View()), string(readSample(t, files, "contents.txt")); got != want {
		t.Errorf("%s holds:\n%swant:\n%s", what, got, want)
	}
}

func TestEverySampleOpensWithAllItsContents(t *testing.T) {
	for name, files := range sampleSets(t) {
		for _, engine := range enginesOf(files) {
			t.Run(name+"/"+engine, func(t *testing.T) { checkDirectories(t, files, engine) })
		}
		t.Run(name+"/seed", func(t *testing.T) {
			c := newSampleCluster(t, engines.All[0], 2)
			for _, m := range c.members {
				m.install(files, "seed")
			}
			c.start()
			checkContents(t, files, "a restored member", c.members[0].store)
		})
		t.Run(name+"/backup", func(t *testing.T) {
			c, err := loader(t)(readSample(t, files, "backup"), Options{})
			if must(t, err); c.Origin != sampleOrigin {
				t.Errorf("it is from %+v", c.Origin)
			}
			checkContents(t, files, "the backup", c.Store)
		})
	}
}

// checkDirectories salvages each member alone, so that no peer can make up for a
// file that was misread. Then it runs the whole cluster.
func checkDirectories(t *testing.T, files fs.FS, engine string) {
	kind, err := engines.Find(engine)
	must(t, err)
	c := newSampleCluster(t, kind, 2)
	var clusterID uint64
	for _, m := range c.members {
		m.install(files, path.Join(engine, m.Name))
		s := store.New()
		found, err := offline.Recover([]offline.Survivor{{Disk: m.Disk}}, s, func() error { return nil })
		if must(t, err); found.Snapshot == 0 || found.Decided <= found.Snapshot || kind.FixedVoters != (len(found.Membership.Learners) == 0) {
			t.Errorf("%s has %+v", m.Name, found)
		}
		checkContents(t, files, "the directory of "+m.Name, s)
		clusterID = found.ClusterID
	}
	c.start()
	for _, m := range c.members {
		for _, id := range sampleIDs {
			c.apply(m, id, sampleRequest) // which is remembered, and changes nothing
		}
		checkContents(t, files, m.Name, m.store)
		identity := fmt.Sprintf("%s/%s/snapshot-%016x-*", engine, m.Name, uint64(m.status.Incarnation))
		if own, _ := fs.Glob(files, identity); len(own) == 0 || m.status.ClusterID != clusterID {
			t.Errorf("%s has given up its identity", m.Name)
		}
	}
}
