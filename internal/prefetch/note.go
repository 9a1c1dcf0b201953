package prefetch

import (
	"context"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

// Note records whether an instance has an image, and tells its broker if that is news.
func Note(ctx context.Context, p *plant.Plant, instance store.Instance, image placement.ImageKey, has bool) error {
	instance, news, err := p.Store.NoteImage(ctx, instance, image, has)
	if err != nil || !news {
		return err
	}
	return p.Workflows.Announce(ctx, instance)
}
