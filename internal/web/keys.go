package web

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/kv/store"
)

const (
	keysPerPage   = 50
	keyPreview    = 200 // bytes
	valuePreview  = 120
	maxShownBytes = 64 << 10

	bookmarkBytes = 1 << 10
	maxSkipped    = 1 << 16
)

// A bookmark stands for a key in a URL, which a whole key may be too long for. It has
// the start of the key, and how many keys with that start come before it.
type bookmark struct {
	start []byte
	skip  int64
}

func bookmarkOf(v reader, key []byte) bookmark {
	if len(key) <= bookmarkBytes {
		return bookmark{start: key}
	}
	return bookmark{key[:bookmarkBytes], v.count(store.Span{Key: key[:bookmarkBytes], End: key})}
}

func (b bookmark) String() string {
	return fmt.Sprint(base64.RawURLEncoding.EncodeToString(b.start), ".", b.skip)
}

func parseBookmark(encoded string) (b bookmark, err error) {
	start, skip, _ := strings.Cut(encoded, ".")
	if b.start, err = base64.RawURLEncoding.DecodeString(start); err == nil {
		b.skip, err = strconv.ParseInt(skip, 10, 64)
	}
	switch {
	case err != nil || len(b.start) == 0 || b.skip < 0:
		return b, errors.New("the place in the list of keys is malformed")
	case b.skip > maxSkipped:
		return b, fmt.Errorf("more than %d keys begin with the same %d bytes; give a longer prefix", maxSkipped, bookmarkBytes)
	}
	return b, nil
}

// read returns up to limit keys from the bookmark on, and before end.
func (b bookmark) read(v reader, end []byte, limit int64) []store.KeyValue {
	kvs := v.first(store.Span{Key: b.start, End: end}, b.skip+limit)
	return kvs[min(b.skip, int64(len(kvs))):]
}

type entry struct {
	Bookmark string `json:"bookmark"`
	Key      text   `json:"key"`
	Value    text   `json:"value"`
	Created  int64  `json:"created"`
	Modified int64  `json:"modified"`
	Version  int64  `json:"version"`
	Lease    string `json:"lease,omitempty"`
}

func entryOf(v reader, kv store.KeyValue, key, value text) entry {
	e := entry{
		Bookmark: bookmarkOf(v, kv.Key).String(), Key: key, Value: value,
		Created: kv.CreateRevision, Modified: kv.ModRevision, Version: kv.Version,
	}
	if kv.Lease != 0 {
		e.Lease = fmt.Sprintf("%016x", uint64(kv.Lease))
	}
	return e
}

type keyPage struct {
	Revision int64 `json:"revision"`
	// Count is of the keys with the prefix, and Before of those on earlier pages.
	Count   int64   `json:"count"`
	Before  int64   `json:"before"`
	Entries []entry `json:"entries"`
	Next    string  `json:"next,omitempty"`
	// Partial says that the caller may not read all that could have the prefix.
	Partial bool `json:"partial,omitempty"`
}

// spanOf returns the keys that begin with what a user typed: text, or a Go string literal.
func spanOf(prefix string) store.Span {
	if unquoted, err := strconv.Unquote(prefix); err == nil && prefix[0] == '"' {
		prefix = unquoted
	}
	if prefix == "" {
		return store.Span{Key: []byte{0}, End: []byte{0}}
	}
	return store.Span{Key: []byte(prefix), End: []byte(clientv3.GetPrefixRangeEnd(prefix))}
}

// listKeys costs a page and two counts, each of which is a walk down a tree for each range that the caller may read.
func listKeys(v reader, query url.Values) (page keyPage, err error) {
	span := spanOf(query.Get("prefix"))
	from := bookmark{start: span.Key}
	if encoded := query.Get("from"); encoded != "" {
		if from, err = parseBookmark(encoded); err != nil {
			return page, err
		}
	}
	page = keyPage{Revision: v.view.Revision(), Count: v.count(span), Entries: []entry{}, Partial: !v.may(&store.Range{Span: span})}
	kvs := from.read(v, span.End, keysPerPage+1)
	if len(kvs) > 0 {
		page.Before = page.Count - v.count(store.Span{Key: kvs[0].Key, End: span.End})
	}
	if len(kvs) > keysPerPage {
		page.Next, kvs = bookmarkOf(v, kvs[keysPerPage].Key).String(), kvs[:keysPerPage]
	}
	for _, kv := range kvs {
		page.Entries = append(page.Entries, entryOf(v, kv, textOf(kv.Key, keyPreview, ""), textOf(kv.Value, valuePreview, "\n\t")))
	}
	return page, nil
}

// findValue returns nil if the key is gone, or not for the caller to read.
func findValue(v reader, query url.Values) (*entry, error) {
	at, err := parseBookmark(query.Get("at"))
	if err != nil {
		return nil, err
	}
	kvs := at.read(v, []byte{0}, 1)
	if len(kvs) == 0 || bookmarkOf(v, kvs[0].Key).String() != at.String() {
		return nil, nil
	}
	e := entryOf(v, kvs[0], textOf(kvs[0].Key, maxShownBytes, ""), textOf(kvs[0].Value, maxShownBytes, "\n\t"))
	return &e, nil
}
