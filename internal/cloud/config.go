package cloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/cloud/aws"
	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec"
)

// Type is a kind of backend.
type Type string

// The types of backend.
const (
	AWS    Type = "aws"
	Lambda Type = "lambda"
	RunPod Type = "runpod"
	VastAI Type = "vastai"
	Custom Type = "custom"
)

// Config is one entry of a project's backends in server.yml.
type Config struct {
	Type Type `json:"type"`
	// Name is what runs and fleets call a custom backend. Every other is called by its type.
	Name  string `json:"name,omitempty"`
	Creds Creds  `json:"creds,omitzero"`
	// Endpoint replaces the provider's base URL.
	Endpoint string `json:"endpoint,omitempty"`

	spec.CloudSelector
	spec.OfferPolicy

	// CommunityCloud admits hosts outside data centres: by default on Vast.ai, but not on RunPod.
	CommunityCloud *bool `json:"community_cloud,omitempty"`
	aws.Settings

	// SSHPort and SSHUser replace what the provider reports, for images and firewalls that move them.
	SSHPort int    `json:"ssh_port,omitempty"`
	SSHUser string `json:"ssh_user,omitempty"`
	// RateFactor multiplies the provider's documented request rates, and how often it is polled.
	RateFactor float64 `json:"rate_factor,omitempty"`
	// VisibilityDelay is the longest that a new machine may be missing from the provider's lists.
	VisibilityDelay Duration `json:"visibility_delay,omitempty"`
	// Timeout bounds one call to the backend, waiting for its rate limit included.
	Timeout Duration `json:"timeout,omitempty"`

	// TaskQueue is where a custom backend's worker listens.
	TaskQueue string `json:"task_queue,omitempty"`
}

// CredsType says how a backend signs in.
type CredsType string

// The types of credentials. AWS takes the last two.
const (
	APIKey       CredsType = "api_key"
	AccessKey    CredsType = "access_key"
	DefaultCreds CredsType = "default"
)

// Creds are a backend's credentials. Printing or logging them shows only their type.
type Creds struct {
	Type         CredsType `json:"type,omitempty"`
	APIKey       string    `json:"api_key,omitempty"`
	AccessKey    string    `json:"access_key,omitempty"`
	SecretKey    string    `json:"secret_key,omitempty"`
	SessionToken string    `json:"session_token,omitempty"`
}

func (c Creds) String() string { return "{" + string(c.Type) + "}" }

// GoString hides the credentials from %#v.
func (c Creds) GoString() string { return c.String() }

// LogValue keeps the credentials out of structured logs.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.BackendName()) }

// BackendName is what runs, fleets and offers call the backend.
func (c Config) BackendName() string { return cmp.Or(c.Name, string(c.Type)) }

// TimeoutOrDefault is how long one call may take, by default 2 minutes.
func (c Config) TimeoutOrDefault() time.Duration {
	return cmp.Or(time.Duration(c.Timeout), 2*time.Minute)
}

func (c Config) visibilityOrDefault() time.Duration {
	if c.Type == AWS {
		return cmp.Or(time.Duration(c.VisibilityDelay), 5*time.Minute)
	}
	return cmp.Or(time.Duration(c.VisibilityDelay), time.Minute)
}

// UnmarshalJSON refuses unknown keys.
func (c *Config) UnmarshalJSON(data []byte) error {
	type plain Config
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode((*plain)(c))
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its own text may quote a secret
		return fmt.Errorf("backend: %s must be a %s", cmp.Or(keyOf(mismatch.Field), "an entry"), shapeOf(mismatch.Type.Kind().String()))
	}
	if err != nil {
		return errors.New("backend: " + strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
	}
	return nil
}

// keyOf drops the names of embedded structs from a field's path.
func keyOf(path string) string {
	return strings.NewReplacer("CloudSelector.", "", "OfferPolicy.", "", "Settings.", "").Replace(path)
}

func shapeOf(kind string) string {
	shapes := map[string]string{"slice": "list", "struct": "map", "float64": "number", "int": "whole number", "bool": "boolean"}
	return cmp.Or(shapes[kind], kind)
}

// Duration is written as in a configuration, but cannot be off.
type Duration time.Duration

// MarshalJSON writes a string.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads a number of seconds or a string.
func (d *Duration) UnmarshalJSON(data []byte) error {
	parsed, ok := quantity.Duration(strings.Trim(string(data), `"`), time.Millisecond)
	if !ok {
		return fmt.Errorf("%s is not a duration; write one such as 90s or 5m", data)
	}
	*d = Duration(parsed)
	return nil
}
