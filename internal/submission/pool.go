package submission

import (
	"encoding/json"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	envIsPrivate  = "a fleet's env is expanded with its owner's secrets, and would reach other projects' jobs"
	loginIsShared = "jobs of different projects could read each other's secrets on its hosts"
)

// CheckPool returns a spec.Problems for a pool that is valid by itself, but not with the projects and fleets that there are.
func CheckPool(pool spec.Pool, parts store.PoolParts) error {
	var problems spec.Problems
	fail := func(key string, i int, message, fix string) {
		problems = append(problems, spec.Problem{Path: fmt.Sprintf("%s[%d]", key, i), Message: message, Fix: fix})
	}
	for i, name := range pool.Fleets {
		fleet, found := parts.Fleets[name]
		if !found {
			fail("fleets", i, "there is no fleet "+name, "apply it in its project first")
			continue
		}
		var config spec.Fleet
		if err := json.Unmarshal([]byte(fleet.Config), &config); err != nil {
			return err
		}
		switch {
		case fleet.Kind != api.FleetSSH:
			fail("fleets", i, name+" is a "+string(fleet.Kind)+" fleet, and only SSH fleets can be shared", "remove it")
		case len(config.Env) > 0:
			fail("fleets", i, name+" has env: "+envIsPrivate, "apply the fleet without env")
		case config.AllowHostAccessOrDefault() && !pool.SharedLogin:
			fail("fleets", i, name+" allows host access, so "+loginIsShared, "add shared_login: true, or apply the fleet with allow_host_access: false")
		}
	}
	for i, project := range pool.Projects {
		if current, found := parts.PoolOf[project.Name]; !found {
			fail("projects", i, "there is no project "+project.Name, "create it first")
		} else if current != "" && current != pool.Name {
			fail("projects", i, project.Name+" is in the pool "+current+", and may be in only one", "take it out of that, and let it finish leaving")
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

// CheckSharedFleet refuses to give a fleet what its pool would have refused it for. A nil configuration deletes the fleet.
func CheckSharedFleet(name string, sharing store.FleetSharing, config *spec.Fleet) error {
	pool := sharing.Pool
	switch {
	case config == nil && pool != nil:
		return refusal.New(refusal.Conflict, "the pool %s shares the fleet %s: a server admin must first take it out of the pool", pool.Name, name)
	case config == nil:
	case len(config.Env) > 0 && pool != nil:
		return refusal.New(refusal.Conflict, "the pool %s shares the fleet %s, so it can have no env: %s", pool.Name, name, envIsPrivate)
	case len(config.Env) > 0 && sharing.Guests:
		return refusal.New(refusal.Conflict, "runs of other projects are still on the fleet %s, so it can have no env yet: %s", name, envIsPrivate)
	case pool != nil && !pool.SharedLogin && config.AllowHostAccessOrDefault():
		return refusal.New(refusal.Conflict, "the pool %s shares the fleet %s without shared_login, so it must keep allow_host_access: false, or %s",
			pool.Name, name, loginIsShared)
	}
	return nil
}
