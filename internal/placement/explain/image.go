package explain

import (
	"slices"

	"github.com/berth-run/berth/internal/placement/planner"
)

// describeImage names the hosts that suit a shape and would not have to pull its image.
func describeImage(v *planner.ShapeView) string {
	var having planner.Assignment
	for _, f := range v.AllowedFleets {
		for _, site := range f.Sites {
			for _, suitable := range v.Candidates(site) {
				for i := range suitable {
					c := &suitable[i]
					if c.HasImage() && c.Usable() && !slices.ContainsFunc(having, func(other *planner.Candidate) bool { return other.Host == c.Host }) {
						having = append(having, c)
					}
				}
			}
		}
	}
	if len(having) == 0 {
		return ""
	}
	return "Its image is already on " + hostNames(having) + "."
}
