package spec

import (
	"maps"
	"regexp"
	"slices"
)

// Redacted returns a copy that is safe to show: see Run.Redacted and Fleet.Redacted.
func (c Config) Redacted() Config {
	if c.Run != nil {
		c.Run = new(c.Run.Redacted())
	}
	if c.Fleet != nil {
		c.Fleet = new(c.Fleet.Redacted())
	}
	return c
}

// Redacted returns a copy without env values, the registry's password, the values of probe headers
// and the credentials in a repo's URL. A value that is one reference and nothing else stays.
func (r Run) Redacted() Run {
	r = r.rewrite(func(_ site, _, text string) string { return text })
	r.Env = r.Env.redacted()
	if r.RegistryAuth != nil && !isReference(r.RegistryAuth.Password) {
		r.RegistryAuth.Password = ""
	}
	for _, probe := range r.Probes {
		for i, header := range probe.Headers {
			if !isReference(header.Value) {
				probe.Headers[i].Value = ""
			}
		}
	}
	r.Repos = slices.Clone(r.Repos)
	for i := range r.Repos {
		r.Repos[i].URL = urlCredentials.ReplaceAllString(r.Repos[i].URL, "$1")
	}
	return r
}

// Redacted returns a copy without env values and SSH keys.
func (f Fleet) Redacted() Fleet {
	f.Env = f.Env.redacted()
	return *Config{Fleet: &f}.rewriteLogins(func(_ string, l login) { *l.secret, *l.cert = "", "" }).Fleet
}

func (e Env) redacted() Env {
	e = maps.Clone(e)
	for name, value := range e {
		if value != nil && !isReference(*value) {
			e[name] = nil
		}
	}
	return e
}

func isReference(text string) bool {
	refs := references(text)
	return len(refs) == 1 && refs[0].source == text && refs[0].kind != refUnknown
}

var urlCredentials = regexp.MustCompile(`(?i)^(https?://)[^/]*@`)
