package wire

// Hold says whether a run is kept from starting. Of two, the higher version is the later.
type Hold struct {
	Held    bool `json:"held,omitempty"`
	Version int  `json:"version,omitempty"`
	// By is the user who changed it. Only the signal to the run has it.
	By string `json:"by,omitempty"`
}

// The signals of holds, sweeps and dependencies.
const (
	SetHold Signal[Hold] = "hold"
	// Recheck has a run look at its dependencies again, or a sweep at its points. What has changed is in SQL.
	Recheck Signal[None] = "recheck"
)

// The activities of sweeps and dependencies. The last three take a run's ID.
const (
	// SuperviseSweep carries out an order, and then says how the sweep stands.
	SuperviseSweep    Activity[SweepOrder, SweepProgress] = "SuperviseSweep"
	CheckDependencies Activity[string, DependencyState]   = "CheckDependencies"
	// AnnounceEnd tells whoever waits for a run that has become final. Report does so by itself.
	AnnounceEnd Activity[string, None] = "AnnounceEnd"
	// WakeDependents sends Recheck to the runs that depend on one.
	WakeDependents Activity[string, None] = "WakeDependents"
)

// DependencyState is how a run's dependencies stand. The zero value means that all are met.
type DependencyState struct {
	// Waiting names those that have yet to end, and Broken one that can no longer be met.
	Waiting string `json:"waiting,omitempty"`
	Broken  string `json:"broken,omitempty"`
}

// SweepOrder is the input of SuperviseSweep.
type SweepOrder struct {
	RunID string `json:"run_id"`
	// Close lets no further point start.
	Close bool `json:"close,omitempty"`
	// Stop is passed to every active point, and with PassHold so is the point's hold.
	Stop     StopRun `json:"stop,omitzero"`
	PassHold bool    `json:"pass_hold,omitempty"`
	// AwaitEnd delays the answer until no point is active.
	AwaitEnd bool `json:"await_end,omitempty"`
}

// SweepProgress is the result of SuperviseSweep.
type SweepProgress struct {
	Total   int `json:"total"`
	Started int `json:"started"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	// Active says that some point has started and is not final.
	Active bool `json:"active,omitempty"`
	// TooManyFailed says that max_failures is reached.
	TooManyFailed bool `json:"too_many_failed,omitempty"`
	// WaitingSince is when the next point began to wait for room, in Unix microseconds. It is now while max_running is reached.
	WaitingSince int64 `json:"waiting_since,omitempty"`
}
