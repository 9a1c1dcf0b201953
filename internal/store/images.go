package store

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// NoteImage records whether an instance has an image, and reports whether that was news. It forgets the oldest past placement.MaxImages.
func (s *Store) NoteImage(ctx context.Context, instance Instance, key placement.ImageKey, has bool) (_ Instance, news bool, err error) {
	if slices.Contains(instance.Images.V, key) == has {
		return instance, false, nil
	}
	instance, err = s.EditInstance(ctx, instance.ID, func(i *Instance) (string, error) {
		if news = slices.Contains(i.Images.V, key) != has && !i.Leaving(); !news {
			return "", ErrUnchanged
		}
		if i.Images.V = slices.DeleteFunc(i.Images.V, func(other placement.ImageKey) bool { return other == key }); has {
			i.Images.V = append(i.Images.V[max(len(i.Images.V)-placement.MaxImages+1, 0):], key)
		}
		return "", nil
	})
	return instance, news, err
}
