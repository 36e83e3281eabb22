package probe

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"unsafe"
)

const variable = "SYNOD_MUTANT"

// A Setup tells the probes of one process what to do.
type Setup struct {
	// On is the number of the mutant that is on, or -1.
	On int
	// Counts, if set, names a file that has room for a Count of each mutant. The process maps it,
	// so that a test binary needs no hook at its exit.
	Counts string
	// The kernel ends the process after CPUSeconds, and refuses it more than MemoryBytes.
	CPUSeconds, MemoryBytes uint64
}

// Variable returns the entry of the environment that gives a process this setup.
func (s Setup) Variable() string {
	encoded, _ := json.Marshal(s) // numbers and a string always encode
	return variable + "=" + string(encoded)
}

func init() {
	if encoded := os.Getenv(variable); encoded != "" {
		if err := setUp(encoded); err != nil {
			panic(err)
		}
	}
}

func setUp(encoded string) error {
	var s Setup
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	on = s.On
	return errors.Join(
		syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: s.CPUSeconds, Max: s.CPUSeconds}),
		syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: s.MemoryBytes, Max: s.MemoryBytes}),
		mapCounts(s.Counts),
	)
}

func mapCounts(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // nothing is written through it
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mapped, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	counts = unsafe.Slice((*Count)(unsafe.Pointer(&mapped[0])), uintptr(len(mapped))/unsafe.Sizeof(Count{}))
	return nil
}
