package readmodel

import (
	"context"
	"encoding/json"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// This file decides what one project of a pool, the viewer, sees of the others. It is a guest on their fleets.

// windowsOf covers the fleets that a viewer may see, or the one of them that has a name.
func windowsOf(ctx context.Context, s *store.Store, viewer, name string) ([]store.Window, error) {
	owner, plain := placement.SplitFleet(name)
	own := store.Window{Project: viewer, Fleet: plain}
	if plain != "" && (owner == "" || owner == viewer) {
		return []store.Window{own}, nil
	}
	var windows []store.Window
	if name == "" {
		windows = append(windows, own)
	}
	shared, err := s.SharedFleets(ctx, viewer)
	for _, fleet := range shared {
		if name == "" || fleet.Project == owner && fleet.Name == plain {
			windows = append(windows, store.Window{Project: fleet.Project, Fleet: fleet.Name})
		}
	}
	return windows, err
}

// holdingsFor leaves nothing of another project's run but that project's name.
func holdingsFor(viewer string, holdings []store.Holding) []store.Holding {
	return convert(holdings, func(h store.Holding) store.Holding {
		if h.Project != viewer {
			h.RunID, h.Run, h.User = "", api.RunOf(h.Project), ""
			if h.Status = api.JobRunning; h.FinishedAt != 0 { // whether it failed is its project's business
				h.Status = api.JobDone
			}
		}
		return h
	})
}

// configForGuests has only the keys that decide how a guest's runs are treated, so a key that is added later is private.
func configForGuests(row store.Fleet) (json.RawMessage, error) {
	var f spec.Fleet
	if err := json.Unmarshal([]byte(row.Config), &f); err != nil {
		return nil, err
	}
	return json.Marshal(spec.Fleet{
		Type: f.Type, Name: f.Name, Placement: f.Placement, Blocks: f.Blocks, ReserveAfter: f.ReserveAfter, Preemption: f.Preemption,
		MaxGPUsPerUser: f.MaxGPUsPerUser, Borrowing: f.Borrowing, DefaultImage: f.DefaultImage, AllowHostAccess: f.AllowHostAccess,
		UtilizationPolicy: f.UtilizationPolicy,
	})
}
