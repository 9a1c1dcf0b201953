package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Rental names one machine or volume that Berth has recorded and may ask a backend for.
type Rental struct {
	Project string
	Backend string
	Region  string
	// Name comes from MachineName or VolumeName, and is stored before anything is asked of the backend.
	Name    string
	Journal Journal
}

// Journal durably keeps one short text for a rental, empty at first. What it holds lets any process
// carry on after a crash, and keeps an Acquire that lingers from racing a Release.
type Journal interface {
	Load(ctx context.Context) (string, error)
	// Swap stores next if the text is still previous, and reports whether it was.
	Swap(ctx context.Context, previous, next string) (bool, error)
}

// progress is what a Journal holds.
type progress struct {
	// Sends counts the creates that may have made a machine.
	Sends     int    `json:"sends,omitempty"`
	MachineID string `json:"machine_id,omitempty"`
	// SentAt is when the last create was sent.
	SentAt time.Time `json:"sent_at,omitzero"`
	// Doubt is the error of the last create whose outcome was unknown.
	Doubt string `json:"doubt,omitempty"`
	// Adopted means that the machine was found by name, so it may have duplicates.
	Adopted bool `json:"adopted,omitempty"`
	// HiddenUntil is when a machine from the last create must show. Before then, its absence proves nothing.
	HiddenUntil time.Time `json:"hidden_until,omitzero"`
	// Delivered means that a volume was handed out, so another of its name may be a copy of its data.
	Delivered bool `json:"delivered,omitempty"`
	// Released forbids any further create.
	Released bool `json:"released,omitempty"`
}

func (p progress) settled() bool { return !time.Now().Before(p.HiddenUntil) }

// onlyID is the one volume that may be deleted. It is empty while any of that name can only be an unused duplicate.
func (p progress) onlyID() string {
	if !p.Delivered && (p.Sends > 1 || p.Adopted) {
		return ""
	}
	return p.MachineID
}

func parseProgress(text string) (progress, error) {
	var p progress
	if text == "" {
		return p, nil
	}
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return p, fmt.Errorf("read the rental's journal: %w", err)
	}
	return p, nil
}

func (r Rental) load(ctx context.Context) (progress, string, error) {
	text, err := r.Journal.Load(ctx)
	if err != nil {
		return progress{}, "", fmt.Errorf("load the journal of %s: %w", r.Name, err)
	}
	p, err := parseProgress(text)
	return p, text, err
}

// BilledSince returns when the rental's machine was asked for, or the zero time if none is known to have been made.
func (r Rental) BilledSince(ctx context.Context) (time.Time, error) {
	state, _, err := r.load(ctx)
	if err != nil || state.MachineID == "" {
		return time.Time{}, err
	}
	return state.SentAt, nil
}

func (r Rental) swap(ctx context.Context, previous string, next progress) (bool, error) {
	text, err := json.Marshal(next)
	if err != nil {
		return false, fmt.Errorf("encode the journal of %s: %w", r.Name, err)
	}
	if string(text) == previous {
		return true, nil
	}
	swapped, err := r.Journal.Swap(ctx, previous, string(text))
	if err != nil {
		return false, fmt.Errorf("write the journal of %s: %w", r.Name, err)
	}
	return swapped, nil
}

// update applies change to the latest progress, and returns what it stored.
func (r Rental) update(ctx context.Context, change func(*progress)) (progress, error) {
	for ctx.Err() == nil {
		p, text, err := r.load(ctx)
		if err != nil {
			return p, err
		}
		change(&p)
		if swapped, err := r.swap(ctx, text, p); swapped || err != nil {
			return p, err
		}
	}
	return progress{}, ctx.Err()
}

// MachineID is the provider's ID of the rental's machine, and empty if none is known to have been made.
func (r Rental) MachineID(ctx context.Context) (string, error) {
	state, _, err := r.load(ctx)
	return state.MachineID, err
}
