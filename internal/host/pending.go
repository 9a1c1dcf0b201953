package host

import (
	"context"
	"errors"
	"time"
)

// Options tunes a Pool. The zero value suits production.
type Options struct {
	// KeepAlive is the time between keep-alives. A connection that is silent for three is dropped.
	KeepAlive time.Duration
}

// Pool shares connections to hosts.
type Pool struct{}

// NewPool returns an empty pool.
func NewPool(Options) *Pool { return &Pool{} }

// Host returns the target's host without connecting. It is cheap to call for each operation.
func (p *Pool) Host(Target) *Host { return &Host{} }

// Close drops every connection. Jobs keep running.
func (p *Pool) Close() {}

// Host is one machine.
type Host struct{}

// Inspect records or checks the owner, and detects what the machine has.
func (h *Host) Inspect(context.Context, Owner) (Facts, error) { return Facts{}, errors.ErrUnsupported }

// Probe checks that the host answers.
func (h *Host) Probe(context.Context) error { return errors.ErrUnsupported }

// Disown lets another owner have the host. It does nothing if the owner is not this one.
func (h *Host) Disown(context.Context, Owner) error { return errors.ErrUnsupported }

// Claim takes a lease's blocks.
func (h *Host) Claim(context.Context, Lease) error { return errors.ErrUnsupported }

// Start starts a job at most once.
func (h *Host) Start(context.Context, Job) error { return errors.ErrUnsupported }

// Watch follows a job to its end.
func (h *Host) Watch(_ context.Context, _ string, _ int64, _ Observer) (Exit, error) {
	return Exit{}, errors.ErrUnsupported
}

// Stop begins to stop a job.
func (h *Host) Stop(_ context.Context, _ string, _ time.Duration) error { return errors.ErrUnsupported }

// Clear kills every job but those to keep.
func (h *Host) Clear(_ context.Context, _ []string) error { return errors.ErrUnsupported }

// Remove frees finished jobs' files.
func (h *Host) Remove(_ context.Context, _ ...string) error { return errors.ErrUnsupported }
