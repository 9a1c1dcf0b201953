package console

import (
	"slices"

	"github.com/berth-run/berth/internal/api"
)

// destination is an entry of the navigation.
type destination struct {
	Path, Label string
	// Icon is an SVG path in a box of 16.
	Icon string
	// Parted draws a line above the entry.
	Parted bool
	needs  api.Role
}

var destinations = []destination{
	{"/", "Runs", "M4.5 2.8v10.4L13 8z", false, api.RoleViewer},
	{"/queue", "Queue", "M2.5 4h11M2.5 8h8M2.5 12h5", false, api.RoleViewer},
	{"/fleets", "Fleets", "M2.5 2.5h11v4.2h-11zM2.5 9.3h11v4.2h-11zM5 4.6h.01M5 11.4h.01", false, api.RoleViewer},
	{"/volumes", "Volumes", "M3 4a5 2 0 0 0 10 0A5 2 0 0 0 3 4zM3 4v8a5 2 0 0 0 10 0V4M3 8a5 2 0 0 0 10 0", false, api.RoleViewer},
	{"/timeline", "Timeline", "M2.5 4h6M6 8h7.5M4 12h6", false, api.RoleViewer},
	{"/offers", "Offers", "M2.5 2.5H8l6 6L8.5 14l-6-6zM5.5 5.5h.01", true, api.RoleViewer},
	{"/costs", "Costs", "M8 1.5v13M11.5 4H6.5a2 2 0 0 0 0 4h3a2 2 0 0 1 0 4H4.5", false, api.RoleViewer},
	{"/sharing", "Sharing", "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 2v6l4.2 4.2M8 8h6", false, api.RoleViewer},
	{"/secrets", "Secrets", "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2", true, api.RoleUser},
	{"/members", "Members", "M6 7.5a2.3 2.3 0 1 0 0-4.6 2.3 2.3 0 0 0 0 4.6zM1.8 13.5a4.2 3.7 0 0 1 8.4 0M10.8 3a2.3 2.3 0 0 1 0 4.4M12 10a4 4 0 0 1 2.3 3.5", false, api.RoleViewer},
	{"/audit", "Audit trail", "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2", false, api.RoleAdmin},
}

// Destinations lists the pages that the user's role opens.
func (f *frame) Destinations() []destination {
	return slices.DeleteFunc(slices.Clone(destinations), func(d destination) bool { return !f.Project.Role.Covers(d.needs) })
}
