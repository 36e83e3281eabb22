package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// An operator gets out of a full store with etcd's usual commands, and the members
// agree afterwards.
func TestEtcdctlFreesAFullStore(t *testing.T) {
	for _, kind := range subjectEngines(t) {
		t.Run(cmp.Or(kind.Name, subject.Name), func(t *testing.T) {
			c := start(t, testcluster.Config{
				System: subject, Engine: kind.Name, Size: max(3, kind.MinVoters),
				Flags: []string{"--quota-backend-bytes=1048576", "--corrupt-check-time=200ms"},
			})
			ctl, client := etcdctl(c.Endpoints()), newClient(t, c.Endpoints()...)
			eventually(t, "a put is refused", func() bool {
				_, err := client.Put(bounded(t), "big", strings.Repeat("x", 40_000))
				return err != nil && strings.Contains(err.Error(), "database space exceeded")
			})
			ctl.run(t, "alarm", "list").prints("alarm: ?NOSPACE")

			deleted, err := client.Delete(bounded(t), "big")
			must(t, err)
			ctl.run(t, "compact", "--physical", fmt.Sprint(deleted.Header.Revision)).says(`compacted revision \d+\n`)
			ctl.run(t, "defrag").says(`(Finished defragmenting .*\n)+`)
			if subject.Name == etcd.Name {
				ctl.run(t, "alarm", "disarm").says(`(?s).*`)
			}
			ctl.run(t, "put", "small", "fits").says("OK\n")

			var hashes []struct{ HashKV struct{ Hash uint32 } }
			must(t, json.Unmarshal([]byte(ctl.run(t, "endpoint", "hashkv", "--cluster", "-w", "json").says(`(?s).*`)[0]), &hashes))
			if len(hashes) != len(ctl) {
				t.Fatalf("got %d hashes from %d members", len(hashes), len(ctl))
			}
			for _, h := range hashes {
				if h != hashes[0] || h.HashKV.Hash == 0 {
					t.Fatalf("the hashes are %v", hashes)
				}
			}
			ctl.run(t, "alarm", "list").says("")
		})
	}
}
