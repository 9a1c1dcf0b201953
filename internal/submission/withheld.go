package submission

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-run/berth/spec"
)

// Withheld is a private value of an earlier run, which spec.Run.Redacted took out and a new configuration still lacks.
type Withheld struct {
	// Path is where it belongs in the new configuration, and Name is what a person would call it.
	Path, Name string
	// Restore writes the value into the new configuration.
	Restore func()
}

// WithheldFrom lists the values of earlier that next has a place for and leaves empty. A password goes only with
// the same user name, and a repo's credentials only with the same URL.
func WithheldFrom(next, earlier *spec.Run) []Withheld {
	var all []Withheld
	for _, name := range slices.Sorted(maps.Keys(next.Env)) {
		if value := earlier.Env[name]; value != nil && next.Env[name] == nil {
			all = append(all, Withheld{"env." + name, name, func() { next.Env[name] = value }})
		}
	}
	if auth, was := next.RegistryAuth, earlier.RegistryAuth; auth != nil && was != nil && auth.Password == "" && auth.Username == was.Username {
		all = append(all, Withheld{"registry_auth.password", "the registry's password", func() { auth.Password = was.Password }})
	}
	for i, probe := range next.Probes {
		for j, header := range probe.Headers {
			if value := headerValue(earlier.Probes, i, probe.URL, header.Name); value != "" && header.Value == "" {
				path := fmt.Sprintf("probes[%d].headers[%d]", i, j)
				all = append(all, Withheld{path, "the probe's header " + header.Name, func() { probe.Headers[j].Value = value }})
			}
		}
	}
	shown := earlier.Redacted().Repos
	for i, repo := range next.Repos {
		if j := slices.IndexFunc(shown, func(r spec.Repo) bool { return r.URL == repo.URL }); j >= 0 && earlier.Repos[j].URL != repo.URL {
			path := fmt.Sprintf("repos[%d].url", i)
			all = append(all, Withheld{path, "the credentials in the URL " + repo.URL, func() { next.Repos[i].URL = earlier.Repos[j].URL }})
		}
	}
	return all
}

// headerValue finds a header of the probe that a new one stands for: that with the same URL, or else that in the same place.
func headerValue(probes []spec.Probe, place int, url, name string) string {
	if place >= len(probes) || probes[place].URL != url {
		if moved := slices.IndexFunc(probes, func(p spec.Probe) bool { return p.URL == url }); moved >= 0 {
			place = moved
		}
	}
	if place < len(probes) {
		for _, header := range probes[place].Headers {
			if header.Name == name {
				return header.Value
			}
		}
	}
	return ""
}
