package lifecycle

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/pprof"
)

// MakePrivate closes to other users a data directory that somebody else made. It
// may not be this user's to change, as with a volume that is shared by a group.
func MakePrivate(dir string, logger *slog.Logger) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() || info.Mode()&0o077 == 0 || runtime.GOOS == "windows" {
		return
	}
	if info.Mode()&os.ModeSticky != 0 {
		err = errors.New("it is meant to be shared")
	} else {
		err = os.Chmod(dir, info.Mode()&^0o077)
	}
	if was := info.Mode().Perm().String(); err != nil {
		logger.Warn("the data directory is open to other users, though the files in it are not", "dir", dir, "mode", was, "cause", err)
	} else {
		logger.Info("made the data directory private", "dir", dir, "was", was)
	}
}

// StartProfile profiles the CPU into a file, if one is named, until stop.
func StartProfile(path string) (stop func() error, err error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write the profile: %w", err)
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, nil
}
