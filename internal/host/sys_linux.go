package host

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// syncData is fdatasync. Unlike fsync it does not write the file's times, so a
// write over blocks that the file already has costs one trip to the disk.
func syncData(f *os.File) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error = unix.EINTR
	for errors.Is(syncErr, unix.EINTR) {
		if err := raw.Control(func(fd uintptr) { syncErr = unix.Fdatasync(int(fd)) }); err != nil {
			return err
		}
	}
	if syncErr != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: syncErr}
	}
	return nil
}

// evict drops part of a file from the page cache. It is only advice, so a failure does no harm.
func evict(f *os.File, offset, length int64) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), offset, length, unix.FADV_DONTNEED) })
	}
}

// limitRetransmission fails a connection whose bytes go unacknowledged for d.
// Left alone, TCP backs off to minutes, and a healed partition would stay silent
// for that long.
func limitRetransmission(raw syscall.RawConn, d time.Duration) {
	_ = raw.Control(func(fd uintptr) { // the connection works without it
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(d.Milliseconds()))
	})
}

func volumeOf(dir string) (Volume, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(dir, &s); err != nil {
		return Volume{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	// Some network file systems claim all the blocks that the numbers can hold.
	bytes := func(blocks uint64) int64 { return int64(min(float64(blocks)*float64(s.Frsize), 1<<60)) }
	return Volume{Size: bytes(s.Blocks), Free: bytes(s.Bavail)}, nil
}

// blockBytes returns how much of the disk a file takes, which for a sparse copy of one is less than its size.
func blockBytes(info fs.FileInfo) int64 {
	return min(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512)
}

// allocate gives a file so many bytes of the disk, and writes none.
func allocate(path string, bytes int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, fileMode)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fallocate(int(f.Fd()), 0, 0, bytes), f.Close())
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
