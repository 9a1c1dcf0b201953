package spec

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// Model declares that a service answers OpenAI's chat API.
type Model struct {
	Name string `json:"name"`
	// Prefix is the path that the service has the API under.
	Prefix string `json:"prefix,omitempty"`
}

// PrefixOrDefault returns the API's path without a trailing slash, by default /v1.
func (m Model) PrefixOrDefault() string { return strings.TrimRight(cmp.Or(m.Prefix, "/v1"), "/") }

// Probe is an HTTP request that a replica must answer with 2xx before it gets traffic.
type Probe struct {
	URL        string   `json:"url,omitempty"`
	Method     Method   `json:"method,omitempty"`
	Headers    []Header `json:"headers,omitempty"`
	Body       string   `json:"body,omitempty"`
	Timeout    Duration `json:"timeout,omitempty"`
	Interval   Duration `json:"interval,omitempty"`
	ReadyAfter int      `json:"ready_after,omitempty"`
	// UntilReady ends the probing once the replica is ready.
	UntilReady   bool      `json:"until_ready,omitempty"`
	RestartAfter *Duration `json:"restart_after,omitempty"`
}

// RestartAfterOrDefault returns how long a replica that was ready may fail the probe before it is restarted, by default Off.
func (p Probe) RestartAfterOrDefault() Duration { return valueOr(p.RestartAfter, Off) }

// Header is an HTTP header of a probe.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// Method is an HTTP method in lower case.
type Method string

// HTTP returns the method as net/http spells it.
func (m Method) HTTP() string { return strings.ToUpper(string(m)) }

// AuthOrDefault reports whether the proxy asks for a Berth token, as it does by default.
func (r Run) AuthOrDefault() bool { return valueOr(r.Auth, true) }

// StripPrefixOrDefault reports whether the proxy removes its own path prefix, as it does by default.
func (r Run) StripPrefixOrDefault() bool { return valueOr(r.StripPrefix, true) }

// ProbesOrDefault returns the service's probes with every default filled in. A service that has a
// model and says nothing of probes gets one that asks the model for a single token.
func (r Run) ProbesOrDefault() []Probe {
	stated := r.Probes
	if stated == nil && r.Model != nil {
		stated = []Probe{r.Model.probe()}
	}
	var probes []Probe
	for _, p := range stated {
		p.URL = cmp.Or(p.URL, "/")
		p.Method = cmp.Or(p.Method, "get")
		p.Timeout = cmp.Or(p.Timeout, Duration(10*time.Second))
		p.Interval = cmp.Or(p.Interval, Duration(15*time.Second))
		p.ReadyAfter = cmp.Or(p.ReadyAfter, 1)
		probes = append(probes, p)
	}
	return probes
}

func (m Model) probe() Probe {
	name, _ := json.Marshal(m.Name) // a string always encodes
	return Probe{
		URL:     m.PrefixOrDefault() + "/chat/completions",
		Method:  "post",
		Headers: []Header{{Name: "Content-Type", Value: "application/json"}},
		Body:    `{"model":` + string(name) + `,"messages":[{"role":"user","content":"hi"}],"max_tokens":1}`,
		Timeout: Duration(30 * time.Second),
	}
}
