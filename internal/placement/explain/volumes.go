package explain

import (
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
)

func volumeVerdict(v *planner.ShapeView) verdict {
	const shown = 4
	var names []string
	for _, disk := range v.TakenDisks() {
		names = append(names, disk.Name)
	}
	subject := "Volume " + strings.Join(names, "") + " is"
	if len(names) > shown {
		subject = "Volumes " + strings.Join(names[:shown], ", ") + " and " + phrase.Count(len(names)-shown, "other") + " are"
	} else if len(names) > 1 {
		subject = "Volumes " + strings.Join(names, ", ") + " are"
	}
	return verdict{summary: subject + " in use, and a disk serves one run at a time.", advice: "It waits for that run to end."}
}

// diskHolders are the runs that have the shape's disks.
func diskHolders(v *planner.ShapeView) (holders []placement.Key) {
	for _, disk := range v.TakenDisks() {
		if len(holders) < maxBlocking && !slices.Contains(holders, disk.By) {
			holders = append(holders, disk.By)
		}
	}
	return holders
}

// whyNoVolumes explains a shape that its volumes keep off every host, whatever their hardware.
func whyNoVolumes(v *planner.ShapeView) (summary, advice string) {
	switch {
	case !v.Runtime.NamedVolumes:
	case len(v.Volumes) == 0:
		return "Its volumes have been deleted.", "See berth volume, and submit it again."
	case !slices.ContainsFunc(v.AllowedFleets, func(f *planner.FleetView) bool { return f.Cloud != nil }):
		return "Its volumes are in " + v.VolumePlaces() + ", and it may use no cloud fleet.", "Have an admin apply a fleet with nodes."
	}
	return "", ""
}
