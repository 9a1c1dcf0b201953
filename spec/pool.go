package spec

// Pool lets projects share SSH fleets and one queue.
type Pool struct {
	Type Type   `json:"type"`
	Name string `json:"name"`
	// Fleets are each PROJECT/NAME, of one of the Projects.
	Fleets   []string      `json:"fleets"`
	Projects []PoolProject `json:"projects"`
	// SharedLogin accepts that jobs of different projects may run under one login, and so read each other's secrets.
	SharedLogin bool `json:"shared_login,omitempty"`
}

// PoolProject is one project's part in a pool.
type PoolProject struct {
	Name string `json:"name"`
	// GPUs is how many of the shared ones it is guaranteed. Beyond that its runs borrow. Nil is no quota.
	GPUs *int `json:"gpus,omitempty"`
	// Weight is its share beside the others'. Unset means 1.
	Weight      float64 `json:"weight,omitempty"`
	MaxPriority *int    `json:"max_priority,omitempty"`
}
