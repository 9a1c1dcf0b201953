package console

import (
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

const newPool = `type: pool
name: new-pool
fleets: [] # SSH fleets, each as PROJECT/NAME
projects:
  - {name: main} # with gpus, weight and max_priority if need be
`

type poolsPage struct {
	*frame
	Pools []api.Pool
	// Editing is the pool that Editor began with, if any.
	Editing string
	Editor  editor
}

func showPools(v *visit) error {
	pools, err := v.caller.Pools(v.ctx)
	if err != nil {
		return err
	}
	page, text := poolsPage{frame: v.page("Pools", "/pools"), Pools: pools}, []byte(newPool)
	for _, pool := range pools {
		if pool.Name == v.Query.Get("edit") && pool.Config != nil {
			page.Editing = pool.Name
			if text, err = (spec.Config{Pool: pool.Config}).YAML(); err != nil {
				return err
			}
		}
	}
	page.Editor = v.editor(string(text))
	return render(v.c, "pools", page)
}

func applyPool(v *visit) error {
	return applyPosted(v, func(config spec.Config) error {
		pool, err := v.caller.ApplyPool(v.ctx, config)
		if err == nil {
			v.Query.Set("edit", pool.Name)
		}
		return err
	})
}

func deletePool(v *visit) error {
	_, err := v.caller.DeletePool(v.ctx, v.Posted.Get("name"))
	return err
}
