package spec

import (
	"cmp"
	"encoding/json"
	"time"
)

// Fleet is a set of machines: the hosts of SSHConfig, or as many rented ones as Nodes allows.
// Exactly one of the two is set.
type Fleet struct {
	Type      Type      `json:"type"`
	Name      string    `json:"name,omitempty"`
	Placement Placement `json:"placement,omitempty"`
	Blocks    Blocks    `json:"blocks,omitempty"`
	Env       Env       `json:"env,omitempty"`

	ReserveAfter    *Duration `json:"reserve_after,omitempty"`
	Preemption      bool      `json:"preemption,omitempty"`
	MaxGPUsPerUser  int       `json:"max_gpus_per_user,omitempty"` // 0 is no cap
	Borrowing       bool      `json:"borrowing,omitempty"`
	DefaultImage    string    `json:"default_image,omitempty"`
	AllowHostAccess *bool     `json:"allow_host_access,omitempty"`
	// HealthCheck is a shell command that must succeed on a host for it to take jobs.
	HealthCheck string `json:"health_check,omitempty"`
	// UtilizationPolicy is for all of its runs.
	UtilizationPolicy *UtilizationPolicy `json:"utilization_policy,omitempty"`

	SSHConfig *SSHConfig `json:"ssh_config,omitempty"`

	// Cloud fleets only.
	Nodes          *FleetNodes `json:"nodes,omitempty"`
	Resources      Resources   `json:"resources,omitzero"`
	Retry          *Retry      `json:"retry,omitempty"`
	IdleDuration   *Duration   `json:"idle_duration,omitempty"`
	MaxHourlySpend float64     `json:"max_hourly_spend,omitempty"` // dollars; 0 is no cap
	CloudSelector
	OfferPolicy
}

// FleetNodes is the size of a cloud fleet.
type FleetNodes struct {
	Min    int  `json:"min"`
	Target int  `json:"target,omitempty"` // set only when above Min
	Max    *int `json:"max,omitempty"`    // nil is unlimited
}

// TargetOrDefault returns how many machines are rented when the fleet is applied, by default Min.
func (n FleetNodes) TargetOrDefault() int { return max(n.Min, n.Target) }

// SSHConfig lists a fleet's own hosts, and how to reach those that do not say so themselves.
type SSHConfig struct {
	User         string `json:"user,omitempty"`
	Port         int    `json:"port,omitempty"`
	IdentityFile string `json:"identity_file,omitempty"`
	// SSHKey is the text of the private key, which the client reads from IdentityFile.
	SSHKey string `json:"ssh_key,omitempty"`
	// SSHCert has the key's certificates, one a line, which the client reads from beside IdentityFile.
	SSHCert   string     `json:"ssh_cert,omitempty"`
	ProxyJump *ProxyJump `json:"proxy_jump,omitempty"`
	// StateDir is the folder on each host for Berth's state, in place of ~/.berth.
	StateDir string `json:"state_dir,omitempty"`
	// Network is the CIDR in which hosts reach each other.
	Network string `json:"network,omitempty"`
	Hosts   []Host `json:"hosts"`
}

// Host is one machine of an SSH fleet. Fleet.Hosts fills in what it inherits.
type Host struct {
	Hostname     string     `json:"hostname"`
	Port         int        `json:"port,omitempty"`
	User         string     `json:"user,omitempty"`
	IdentityFile string     `json:"identity_file,omitempty"`
	SSHKey       string     `json:"ssh_key,omitempty"`
	ProxyJump    *ProxyJump `json:"proxy_jump,omitempty"`
	InternalIP   string     `json:"internal_ip,omitempty"`
	Blocks       Blocks     `json:"blocks,omitempty"`
	// Address is where berthd connects, if Hostname is an alias.
	Address  string `json:"address,omitempty"`
	SSHCert  string `json:"ssh_cert,omitempty"`
	StateDir string `json:"state_dir,omitempty"`
}

// ProxyJump is a machine through which a host is reached.
type ProxyJump struct {
	Hostname     string `json:"hostname"`
	Port         int    `json:"port,omitempty"`
	User         string `json:"user,omitempty"`
	IdentityFile string `json:"identity_file,omitempty"`
	SSHKey       string `json:"ssh_key,omitempty"`
	// Address is where berthd connects, if Hostname is an alias.
	Address string `json:"address,omitempty"`
	SSHCert string `json:"ssh_cert,omitempty"`
	// ProxyJump is the machine through which this one is reached in turn.
	ProxyJump *ProxyJump `json:"proxy_jump,omitempty"`
}

const (
	// NoJump as the Hostname of a ProxyJump means a direct connection, whatever would apply otherwise.
	NoJump = "none"
	// MaxJumps is the most jump hosts on the way to one host.
	MaxJumps = 3
)

// Placement says whether a fleet's machines can reach each other.
type Placement string

// The values of placement. Unset means PlacementAny.
const (
	PlacementAny     Placement = "any"
	PlacementCluster Placement = "cluster"
)

// Blocks is the number of equal parts that a machine is split into, BlocksAuto, or 0 if unset.
type Blocks int

// BlocksAuto is one block per GPU, or one per CPU where there is no GPU.
const BlocksAuto Blocks = -1

// MarshalJSON writes a number or "auto".
func (b Blocks) MarshalJSON() ([]byte, error) {
	if b == BlocksAuto {
		return []byte(`"auto"`), nil
	}
	return json.Marshal(int(b))
}

// UnmarshalJSON reads a number or "auto".
func (b *Blocks) UnmarshalJSON(data []byte) error {
	if string(data) == `"auto"` {
		*b = BlocksAuto
		return nil
	}
	return json.Unmarshal(data, (*int)(b))
}

// BlocksOrDefault returns how the fleet's machines are split, by default not at all.
func (f Fleet) BlocksOrDefault() Blocks { return cmp.Or(f.Blocks, 1) }

// IdleDurationOrDefault returns how long a rented machine may idle, by default 3 days.
func (f Fleet) IdleDurationOrDefault() Duration {
	return valueOr(f.IdleDuration, Duration(72*time.Hour))
}

// ReserveAfterOrDefault returns how long a run waits before it reserves hosts, by default Off.
func (f Fleet) ReserveAfterOrDefault() Duration { return valueOr(f.ReserveAfter, Off) }

// AllowHostAccessOrDefault reports whether jobs may reach the host itself, as they may by default.
func (f Fleet) AllowHostAccessOrDefault() bool { return valueOr(f.AllowHostAccess, true) }

// Hosts returns an SSH fleet's hosts, each with the port, user, key, jump host and blocks that
// apply to it. A jump host without a user or key of its own has the host's.
func (f Fleet) Hosts() []Host {
	c := f.SSHConfig
	if c == nil {
		return nil
	}
	hosts := make([]Host, len(c.Hosts))
	for i, h := range c.Hosts {
		h.Port = cmp.Or(h.Port, c.Port, 22)
		h.User = cmp.Or(h.User, c.User)
		h.Blocks = cmp.Or(h.Blocks, f.BlocksOrDefault())
		if h.IdentityFile == "" && h.SSHKey == "" {
			h.IdentityFile, h.SSHKey, h.SSHCert = c.IdentityFile, c.SSHKey, cmp.Or(h.SSHCert, c.SSHCert)
		}
		h.StateDir = cmp.Or(h.StateDir, c.StateDir)
		h.ProxyJump = cmp.Or(h.ProxyJump, c.ProxyJump).towards(h)
		hosts[i] = h
	}
	return hosts
}

// towards returns a copy of a chain of jump hosts with what they inherit from their host.
func (j *ProxyJump) towards(h Host) *ProxyJump {
	if j == nil || j.Hostname == NoJump {
		return nil
	}
	jump := *j
	jump.Port = cmp.Or(jump.Port, 22)
	jump.User = cmp.Or(jump.User, h.User)
	if jump.IdentityFile == "" && jump.SSHKey == "" {
		jump.IdentityFile, jump.SSHKey, jump.SSHCert = h.IdentityFile, h.SSHKey, cmp.Or(jump.SSHCert, h.SSHCert)
	}
	jump.ProxyJump = jump.ProxyJump.towards(h)
	return &jump
}
