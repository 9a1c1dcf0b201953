package host

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// Dial connects to a job's port.
func (h *Host) Dial(_ context.Context, _ string, _ int) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

// ExecRequest is a command to run inside a job.
type ExecRequest struct {
	// Command is given to the job's shell. Empty means a login shell.
	Command string
	// Env is added to the job's own environment.
	Env map[string]string
	// TTY, if set, runs the command on a terminal, whose output all goes to Stdout.
	TTY            *TTY
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// TTY describes a terminal.
type TTY struct {
	Term   string
	Size   WindowSize
	Resize <-chan WindowSize
}

// WindowSize is a terminal's size in characters.
type WindowSize struct{ Cols, Rows int }

// Exec runs a command inside a job and returns its exit code.
func (h *Host) Exec(_ context.Context, _ string, _ ExecRequest) (int, error) {
	return 0, errors.ErrUnsupported
}

// Usage is a sample of what a job uses.
type Usage struct {
	CPUTime     time.Duration // since the job started
	MemoryBytes int64
	GPUs        []GPUUsage // in the order of Job.GPUs
}

// GPUUsage is a sample of one leased GPU.
type GPUUsage struct {
	ID string
	// Known is false where the device gives no utilisation, as with MIG.
	Known       bool
	Utilization float64 // percent
	MemoryBytes int64
}

// Usage samples a running job.
func (h *Host) Usage(_ context.Context, _ string) (Usage, error) {
	return Usage{}, errors.ErrUnsupported
}
