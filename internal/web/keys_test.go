package web

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func storeOf(keys int, pair func(i int) (key, value string)) *store.Store {
	b := store.NewBuilder()
	for i := range keys {
		key, value := pair(i)
		testkit.Value(0, b.Put(&store.KeyValue{Key: []byte(key), Value: []byte(value), CreateRevision: int64(i + 2), ModRevision: int64(i + 2), Version: 1}))
	}
	st, _, err := b.Finish(0)
	return testkit.Value(st, err)
}

func dashboardOf(keys int, pair func(i int) (key, value string)) *Dashboard {
	s := healthy("a")
	s.view = storeOf(keys, pair).View()
	return newDashboard(s.locals)
}

func TestText(t *testing.T) {
	for data, want := range map[string]text{
		"<b>é":       {Text: "<b>é", Bytes: 5},
		"a\nb":       {Text: `"a\nb"`, Quoted: true, Bytes: 3},
		"\xff\u202e": {Text: `"\xff\u202e"`, Quoted: true, Bytes: 4},
		"abcde𝄞":     {Text: "abcde", Bytes: 9, Cut: true},
		"abcdefghi":  {Text: "abcdefgh", Bytes: 9, Cut: true},
	} {
		testkit.Same(t, fmt.Sprintf("%q", data), textOf([]byte(data), 8, ""), want)
	}
}

func TestPrefixes(t *testing.T) {
	keys := []string{"\x00", `"a`, "a", "a/1", "b", "\xff", "\xff\xff"}
	d := dashboardOf(len(keys), func(i int) (string, string) { return keys[i], "" })
	for prefix, want := range map[string]int{"": 7, "a": 2, "a/": 1, "c": 0, `"a`: 1, `"a"`: 2, `"\xff"`: 2, `"\x00"`: 1, "'a'": 0} {
		page := decode[keyPage](t, call(d, "/api/keys?prefix="+url.QueryEscape(prefix), ""))
		testkit.Same(t, prefix, []any{page.Count, len(page.Entries)}, []int{want, want})
	}
	testkit.Same(t, "a deleted key", decode[*entry](t, call(d, "/api/value?at="+bookmark{start: []byte("a/")}.String(), "")), nil)
	for _, from := range []string{"!", "YQ", "YQ.-1", ".0", "YQ.9223372036854775807"} {
		testkit.Same(t, from, call(d, "/api/keys?from="+from, "").Code, http.StatusBadRequest)
	}
}

// Keys that differ only far into them are still each listed once, and can each be opened.
func TestLargeKeysCostLittle(t *testing.T) {
	const keys = 2*keysPerPage + 7
	d := dashboardOf(keys, func(i int) (string, string) {
		return fmt.Sprintf("%s%03d", strings.Repeat("\x01", 40_000), i), fmt.Sprint(i, " ", strings.Repeat("\xff", 2*maxShownBytes))
	})
	seen := 0
	for from, more := "", true; more; {
		reply := call(d, "/api/keys?from="+from, "")
		if size := reply.Body.Len(); size > 200<<10 {
			t.Errorf("a page takes %d bytes", size)
		}
		page := decode[keyPage](t, reply)
		testkit.Same(t, "keys before the page", page.Before, seen)
		for i, e := range page.Entries {
			if i%20 == 0 {
				whole := decode[entry](t, call(d, "/api/value?at="+e.Bookmark, ""))
				testkit.Same(t, "the value", []any{strings.Fields(whole.Value.Text)[0], whole.Value.Cut}, []any{fmt.Sprint(`"`, seen), true})
			}
			testkit.Same(t, "the revision", e.Modified, seen+2)
			seen++
		}
		from, more = page.Next, page.Next != ""
	}
	testkit.Same(t, "keys listed", seen, keys)
}

func BenchmarkPageOfAMillionKeys(b *testing.B) {
	d := dashboardOf(1_000_000, func(i int) (string, string) { return fmt.Sprintf("/registry/pods/%07d", i), "running" })
	var reply *bytes.Buffer
	for b.Loop() {
		reply = call(d, "/api/keys?prefix=/registry/&from="+bookmark{start: []byte("/registry/pods/05")}.String(), "").Body
	}
	b.ReportMetric(float64(reply.Len()), "bytes/page")
}
