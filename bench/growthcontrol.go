package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

const (
	plainFileName   = "plain-file"
	plainMemoryName = "plain-memory"

	// plainSyncStep is that of a snapshot.
	plainSyncStep = 4 << 20
)

// writePlainFile is a snapshot without Synod: it shows how the machine's own cost grows with the size.
func (s stage) writePlainFile(context.Context) error {
	file, err := os.CreateTemp(s.dir, "plain")
	if err != nil {
		return err
	}
	step, began := []byte(randomValue(plainSyncStep)), time.Now()
	for left := s.live(); left > 0 && err == nil; left -= plainSyncStep {
		_, err = file.Write(step[:min(left, plainSyncStep)])
		err = errors.Join(err, file.Sync())
	}
	if err == nil {
		s.recordTime(plainFileName, time.Since(began))
	}
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

// touchPlainMemory does the same for a recovery, which has to fill new memory.
func (s stage) touchPlainMemory(context.Context) error {
	memory, err := syscall.Mmap(-1, 0, int(s.live()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return err
	}
	began := time.Now()
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	s.recordTime(plainMemoryName, time.Since(began))
	return syscall.Munmap(memory)
}
