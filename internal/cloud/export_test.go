package cloud

import (
	"context"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
)

// MemoryJournal lets tests keep a rental's journal.
type MemoryJournal = memoryJournal

// Backend returns a project's backend by name, for tests to call without a journal.
func (m *Market) Backend(project, name string) (backend.Backend, error) {
	p, err := m.provider(project, name)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Create completes backend.Backend for those tests.
func (p *provider) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	return p.create(ctx, Request{CreateRequest: request})
}

// Search returns the two parts of Find's result that most tests look at.
func (m *Market) Search(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet) (list offers.List, warnings []string) {
	found := m.Find(ctx, project, shape, fleets)
	return found.Offers, found.Warnings
}
