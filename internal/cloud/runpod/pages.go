package runpod

import (
	"context"
	"net/http"
	"net/url"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

// page is part of a listing, which has one of these lists.
type page struct {
	Pods           []pod
	NetworkVolumes []networkVolume
	Pagination     struct {
		NextCursor  string
		HasNextPage bool
	}
}

// listAll returns the items of every page, or none.
func listAll[T any](ctx context.Context, b *Backend, path string, query url.Values, items func(page) []T) ([]T, error) {
	var all []T
	for seen := map[string]bool{"": true}; ; {
		p, err := rest.Do[page](ctx, b.api, rest.Call{Method: http.MethodGet, Path: path, Query: query, Limits: b.limits})
		if err != nil {
			return nil, err
		}
		if items(p) == nil || (p.Pagination.HasNextPage && seen[p.Pagination.NextCursor]) {
			return nil, backend.Errorf(backend.Transient, "the list of %s is incomplete", path[1:])
		}
		if all = append(all, items(p)...); !p.Pagination.HasNextPage {
			return all, nil
		}
		seen[p.Pagination.NextCursor] = true
		query.Set("cursor", p.Pagination.NextCursor)
	}
}
