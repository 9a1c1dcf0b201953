package cloud

import (
	"context"

	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
)

// MemoryJournal lets tests keep a rental's journal.
type MemoryJournal = memoryJournal

// Search returns the two parts of Find's result that most tests look at.
func (m *Market) Search(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet) (list offers.List, warnings []string) {
	found := m.Find(ctx, project, shape, fleets)
	return found.Offers, found.Warnings
}
