//go:build linux

package testcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// A Process is one run of a child program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // how it ended; set before done closes
}

// Spawn starts cmd as a child that dies with this program.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends Pdeathsig when the parent *thread* ends, so that thread
		// is reserved for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end. It returns nil only for exit status 0.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("process %d is still running: %w", p.Pid(), ctx.Err())
	}
}

// Kill sends SIGKILL to every process and then waits for them, so that none
// has time to react to the death of another.
func Kill(processes ...*Process) {
	for _, p := range processes {
		_ = p.signal(syscall.SIGKILL) // fails only if it has ended already
	}
	for _, p := range processes {
		<-p.done
	}
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() { Kill(p) }

// Terminate sends SIGTERM and then does as Wait.
func (p *Process) Terminate(ctx context.Context) error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Pause freezes the process with SIGSTOP. Its connections stay open.
func (p *Process) Pause() error { return p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() error { return p.signal(syscall.SIGCONT) }

func (p *Process) signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// Usage is what a process has taken from the machine.
type Usage struct {
	CPU          time.Duration // user and system, in steps of 10 ms
	Resident     int64         // bytes
	PeakResident int64         // bytes
}

// Usage reads the resource counters of a running process.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.Pid())
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return Usage{}, err
	}
	return Usage{
		CPU:          time.Duration(stat.CPUTime() * float64(time.Second)),
		Resident:     int64(status.VmRSS),
		PeakResident: int64(status.VmHWM),
	}, nil
}
