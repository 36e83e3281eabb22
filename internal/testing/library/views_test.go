package library

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

// A database is a machine whose views are transactions.
type database struct {
	tape
	opened, closed         atomic.Int32
	onFreeze               func()
	writeError, closeError error
}

type transaction struct {
	db   *database
	text string
}

func (db *database) Freeze() io.WriterTo {
	db.opened.Add(1)
	if db.onFreeze != nil {
		db.onFreeze()
	}
	return transaction{db, db.text}
}

func (tx transaction) WriteTo(w io.Writer) (int64, error) {
	n, err := strings.NewReader(tx.text).WriteTo(w)
	return n, errors.Join(err, tx.db.writeError)
}

func (tx transaction) Close() error {
	tx.db.closed.Add(1)
	return tx.db.closeError
}

func (db *database) expectClosed(t *testing.T, views int32) {
	t.Helper()
	equal(t, [2]int32{db.opened.Load(), db.closed.Load()}, [2]int32{views, views})
}

func startDatabase(t *testing.T, db *database) *member {
	if *engineName == "pbft" {
		t.Skip("that engine takes no snapshot on request")
	}
	m := newMember(t, "a")
	m.startWith(db)
	m.propose("x")
	return m
}

func TestAViewIsClosedOnceItIsWritten(t *testing.T) {
	t.Parallel()
	db := &database{closeError: errors.New("rolled back already")}
	m := startDatabase(t, db)
	must(t, m.Snapshot(m.ctx))
	db.expectClosed(t, 1)
	m.awaitLog("rolled back already")
	m.stop()
	db.expectClosed(t, 1)
}

func TestAViewThatCannotBeWrittenIsClosed(t *testing.T) {
	t.Parallel()
	db := &database{writeError: io.ErrShortWrite}
	m := startDatabase(t, db)
	matches(t, m.Snapshot(m.ctx), synod.ErrStopped)
	matches(t, m.Shutdown(m.ctx), io.ErrShortWrite)
	db.expectClosed(t, 1)
}

func TestAViewThatAStopOvertakesIsClosed(t *testing.T) {
	t.Parallel()
	db := new(database)
	m := startDatabase(t, db)
	ctx, stopNow := context.WithCancel(m.ctx)
	db.onFreeze = func() { stopNow(); <-m.Done() }
	matches(t, m.Snapshot(ctx), context.Canceled)
	m.kill()
	db.expectClosed(t, 1)
}

func TestRestoreClosesAViewButNotAFile(t *testing.T) {
	t.Parallel()
	dir, db := t.TempDir(), new(database)
	must(t, synod.Restore(dir, synod.Seed{State: db.Freeze()}))
	testkit.WantError(t, synod.Restore(dir, synod.Seed{State: db.Freeze()}), "not empty")
	testkit.WantError(t, synod.Restore("", synod.Seed{State: db.Freeze()}), "required")
	db.expectClosed(t, 3)

	file, err := os.Create(filepath.Join(t.TempDir(), "saved"))
	must(t, err)
	must(t, synod.Restore(t.TempDir(), synod.Seed{State: file}))
	must(t, file.Close())
}
