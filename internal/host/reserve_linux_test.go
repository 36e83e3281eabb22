package host

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAFullDiskIsGivenTheReserveBitByBit(t *testing.T) {
	path := t.TempDir()
	dir := testkit.Value(OpenDir(path))
	defer func() { testkit.Must(t, dir.Close()) }()
	keep := func(bytes int64) { testkit.Value(KeepReserve(path, func(int64) int64 { return bytes })) }
	held := func() int64 { return testkit.Value(os.Stat(filepath.Join(path, ReserveName))).Size() / reserveStep }
	var fileSize int64
	failing := func(times int, err error) error {
		return dir.withRoom(fileSize, func() error {
			if times--; times < 0 {
				return nil
			}
			return &os.PathError{Op: "write", Err: err}
		})
	}
	// The file is made here, as not every file system can allocate one.
	testkit.Must(t, os.WriteFile(filepath.Join(path, ReserveName), make([]byte, 4*reserveStep), fileMode))
	testkit.Same(t, "listed", len(testkit.Value(dir.List())), 0)
	testkit.Same(t, "another error", []any{errors.Is(failing(1, syscall.EIO), syscall.EIO), held()}, []any{true, 4})
	testkit.Same(t, "full twice", []any{failing(2, syscall.ENOSPC), held()}, []any{nil, 2})
	fileSize = lastReserve + 1
	testkit.Same(t, "a large file", []any{errors.Is(failing(1, syscall.ENOSPC), process.ErrFull), held()}, []any{true, 2})
	fileSize = lastReserve
	testkit.Same(t, "full for good", []any{errors.Is(failing(9, syscall.EDQUOT), process.ErrFull), held()}, []any{true, 0})
	if keep(3 * reserveStep); held() == 0 {
		testkit.Same(t, "why it is not made again", errors.Is(allocate(filepath.Join(path, ReserveName), 1), errors.ErrUnsupported), true)
	} else {
		testkit.Same(t, "made again", held(), 3)
	}
}
