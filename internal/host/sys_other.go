//go:build !linux

package host

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

func syncData(f *os.File) error { return f.Sync() }

func evict(*os.File, int64, int64) {}

func limitRetransmission(syscall.RawConn, time.Duration) {}

func volumeOf(string) (Volume, error) { return Volume{}, errors.ErrUnsupported }

func blockBytes(info fs.FileInfo) int64 { return info.Size() }

func allocate(string, int64) error { return errors.ErrUnsupported }

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) }
