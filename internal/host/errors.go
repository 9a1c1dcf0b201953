package host

import "errors"

// Errors wrap one of these where a caller can act on the kind; their text names the cause.
var (
	// ErrUnreachable is transient. The call may or may not have taken effect, and is safe to repeat.
	ErrUnreachable = errors.New("host is unreachable")
	// ErrHostKeyChanged means that the host or its jump host showed a key other than the pinned one.
	ErrHostKeyChanged = errors.New("host key changed")
	// ErrAuth means that the private key is unusable or was refused.
	ErrAuth = errors.New("SSH login refused")
	// ErrUnusable means that the login works but Berth cannot: no shell, no writable home, newer state.
	ErrUnusable = errors.New("host is unusable")
	// ErrOwned means that another installation, fleet or instance has the host.
	ErrOwned = errors.New("host has another owner")
	// ErrBlocksBusy means that a job of another lease still has processes on one of the blocks.
	ErrBlocksBusy = errors.New("blocks are busy")
	// ErrLeaseLost means that a newer lease took the blocks, or that the host knows of no claim on them.
	ErrLeaseLost = errors.New("lease does not hold its blocks")
	// ErrStopped means that a stop came before the start, so the job will never run.
	ErrStopped = errors.New("job was stopped before it started")
	// ErrStartFailed means that the job is invalid or that the host could not take it.
	ErrStartFailed = errors.New("job could not start")
	// ErrUnknownJob means that the host has no trace of the job: never started, or its disk was wiped.
	ErrUnknownJob = errors.New("host does not know the job")
	// ErrNotRunning means that the job has not started yet, or has ended.
	ErrNotRunning = errors.New("job is not running")
	// ErrFilesGone means that a job's working folder, or its container, is not on the host.
	ErrFilesGone = errors.New("the job's working folder is gone from its host")
	// ErrUnreadable means that the host answers, and cannot read some of a job's files.
	ErrUnreadable = errors.New("the host could not read every file")
	// ErrPortClosed means that nothing accepted a connection on a job's port.
	ErrPortClosed = errors.New("port is closed")
)

// WithoutAddress reduces a failure to reach a host to its kind, since its cause names addresses, logins and keys. It leaves other errors alone.
func WithoutAddress(err error) error {
	for _, kind := range []error{ErrHostKeyChanged, ErrAuth, ErrUnusable, ErrUnreachable} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return err
}
