package pki

import (
	"os"
	"testing"
	"time"
)

func TestASelfSignedCertificateIsKeptForAsLongAsItWillDo(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	var last Files
	var serial string
	isNew := func(at time.Time, hosts ...string) bool {
		files, err := SelfSign(dir, hosts, at, at.Add(time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		pair, err := LoadPair(files.Cert, files.Key)
		if err != nil {
			t.Fatal(err)
		}
		before := serial
		last, serial = files, pair.Leaf.SerialNumber.String()
		return serial != before
	}
	if !isNew(now, "localhost", "127.0.0.1") || isNew(now, "127.0.0.1") {
		t.Error("a good certificate was not kept")
	}
	if !isNew(now, "db.example") || !isNew(now.Add(2*time.Hour), "db.example") {
		t.Error("a certificate was kept for another host, or beyond its date")
	}
	if err := os.Truncate(last.Key, 0); err != nil || !isNew(now, "db.example") {
		t.Errorf("a key that was cut short was kept: %v", err)
	}
}

func TestOnlyThePolicyLetsPeersGoUnproven(t *testing.T) {
	files, err := SelfSign(t.TempDir(), []string{"localhost"}, time.Now(), time.Now().Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := ForPeers(files, Policy{}); err == nil {
		t.Error("files without a CA were taken")
	}
	source, err := ForPeers(files, Policy{Unproven: true})
	if err != nil || !source.Handle().Unproven() {
		t.Fatalf("the source does not own up to proving nothing: %v", err)
	}
	if _, err := source.Bind(Member{Name: "a", Addr: "localhost:1", Signs: true}, nil); err == nil {
		t.Error("a member that signs votes took it")
	}
}
