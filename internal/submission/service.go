package submission

import (
	"cmp"
	"context"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// ServiceRevision returns the latest revision of an active service, and refuses any other run. The action completes "only a service can be …".
func ServiceRevision(ctx context.Context, db *store.Store, run store.Run, action string) (store.Revision, error) {
	switch {
	case run.Type != spec.TypeService:
		return store.Revision{}, refusal.New(refusal.Invalid, "%s is a %s, and only a service can be %s", run.Name, run.Type, action)
	case run.Status.Final():
		return store.Revision{}, refusal.New(refusal.Conflict, "service %s has ended: apply its configuration again", run.Name)
	}
	return db.LatestRevision(ctx, run.ID)
}

// AmendedGeneration returns the generation of a service's revision once a hook has amended it. Whether replicas are replaced
// depends on what the hooks make of a configuration, not on what was applied. A restart replaces them whatever the hooks do.
func AmendedGeneration(ctx context.Context, db *store.Store, run store.Run, revision store.Revision, amended *spec.Run) (int, error) {
	serving, err := GenerationServing(ctx, db, run, revision.Config)
	if restart := serving != 0 && serving != revision.Generation; err != nil || restart {
		return revision.Generation, err
	}
	serving, err = GenerationServing(ctx, db, run, amended)
	return cmp.Or(serving, revision.Number), err
}
