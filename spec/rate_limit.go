package spec

import (
	"cmp"
	"time"
)

// RateLimit bounds the requests that each caller may send to some of a service's paths.
type RateLimit struct {
	Prefix string       `json:"prefix,omitempty"`
	Key    RateLimitKey `json:"key,omitzero"`
	RPS    float64      `json:"rps"`
	// Burst is how many requests may pass at once besides the first.
	Burst int `json:"burst,omitempty"`
}

// RateLimitKey says what tells one caller from another. Without a Type it is their address.
type RateLimitKey struct {
	Type   KeyType `json:"type,omitempty"`
	Header string  `json:"header,omitempty"`
}

// KeyType is a kind of RateLimitKey.
type KeyType string

// The kinds of RateLimitKey.
const (
	KeyAddress KeyType = "ip_address"
	KeyHeader  KeyType = "header"
	KeyUser    KeyType = "user"
)

// PrefixOrDefault returns how the paths that it covers start, by default /.
func (l RateLimit) PrefixOrDefault() string { return cmp.Or(l.Prefix, "/") }

// Interval is the time between two requests at the limit's rate.
func (l RateLimit) Interval() time.Duration { return time.Duration(float64(time.Second) / l.RPS) }
