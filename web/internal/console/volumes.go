package console

import (
	"github.com/berth-run/berth/internal/api"
)

type volumesPage struct {
	*frame
	Volumes []api.Volume
}

func showVolumes(v *visit) error {
	volumes, err := v.project.Volumes(v.ctx)
	if err != nil {
		return err
	}
	return render(v.c, "volumes", volumesPage{v.page("Volumes", "/volumes"), volumes})
}

func deleteVolume(v *visit) error {
	return v.project.DeleteVolume(v.ctx, v.Posted.Get("name"), v.Posted.Get("id"))
}
