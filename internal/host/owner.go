package host

import (
	"context"
	"errors"
	"fmt"
)

// Owner is the instance that a host is, with its installation and fleet.
type Owner struct {
	Installation string
	Fleet        string
	Instance     string
}

func (o Owner) line() string { return fmt.Sprintf("%+q %+q %+q", o.Installation, o.Fleet, o.Instance) }

// OwnedError is ErrOwned with the owner that the host records.
type OwnedError struct {
	Owner  Owner
	advice string
}

func (e *OwnedError) Error() string { return ErrOwned.Error() + ": " + e.advice }

func (e *OwnedError) Unwrap() error { return ErrOwned }

func ownedError(line string, want Owner, root string) error {
	var found Owner
	_, err := fmt.Sscanf(line, "%q %q %q", &found.Installation, &found.Fleet, &found.Instance)
	if err == nil && found.Installation == want.Installation {
		return &OwnedError{found, fmt.Sprintf("it is in fleet %s; remove it from there first", found.Fleet)}
	}
	return &OwnedError{found, fmt.Sprintf(
		"it is in fleet %s of another Berth installation (%s); remove it there, or if that is gone, delete %s on the host",
		found.Fleet, found.Installation, root)}
}

// TakeOver passes the host from an owner that is gone to its heir, and forgets its leases. It does
// nothing if the owner is not that one, so inspect the host afterwards.
func (h *Host) TakeOver(ctx context.Context, gone, heir Owner) error {
	_, err := h.call(ctx, script("inspect")+"pass_host "+words(gone.line(), heir.line()))
	return err
}

// Disown kills the host's jobs, forgets its leases and lets another owner have it. It does nothing if
// the owner is not this one.
func (h *Host) Disown(ctx context.Context, owner Owner) error {
	// The owner is read after the jobs are listed, so none of those can be an heir's.
	err := h.Clear(ctx, func() ([]string, error) {
		got, err := h.call(ctx, script("inspect")+"name_owner")
		if found, _ := got.first("owner"); err == nil && found != owner.line() {
			err = ErrOwned
		}
		return nil, err
	})
	if errors.Is(err, ErrOwned) {
		return nil
	}
	if err == nil {
		_, err = h.call(ctx, script("inspect")+"disown_host "+quote(owner.line()))
	}
	return err
}
