package spec

import "time"

// Checkpoint is a file or folder that is saved from each attempt and put back before the next.
type Checkpoint struct {
	// Path is from the working folder.
	Path     string    `json:"path"`
	Interval *Duration `json:"interval,omitempty"`
}

// IntervalOrDefault returns the time between saves while the job runs, by default 10 minutes. It may be Off.
func (c Checkpoint) IntervalOrDefault() Duration {
	return valueOr(c.Interval, Duration(10*time.Minute))
}
