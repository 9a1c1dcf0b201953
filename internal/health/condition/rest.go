package condition

import "time"

const (
	// Streak is how many jobs in a row must fail early before their host rests.
	Streak = 5
	// Lasting is how long a job must run for its end to say nothing against its host.
	Lasting = time.Minute

	firstRest = time.Minute
	lastRest  = 30 * time.Minute
)

// Rest keeps jobs off a host whose fault no check sees. After it the host is on trial: it takes one job at
// a time, until one lasts or fails.
type Rest struct {
	// Since is when the first rest began, and Until when the latest ends.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Count is how many rests there have been since a job last lasted.
	Count   int  `json:"count"`
	OnTrial bool `json:"on_trial,omitempty"`
}

// Resting reports whether the host takes no job because of a rest.
func (c Condition) Resting() bool { return c.Rest != nil && !c.Rest.OnTrial }

// OnTrial reports whether the host takes one job at a time.
func (c Condition) OnTrial() bool { return c.Rest != nil && c.Rest.OnTrial }

// BeginRest returns the condition with a rest that is twice as long as the one before.
func (c Condition) BeginRest(now time.Time) Condition {
	rest := Rest{Since: now}
	if c.Rest != nil {
		rest.Since, rest.Count = c.Rest.Since, c.Rest.Count
	}
	rest.Until = now.Add(min(firstRest<<min(rest.Count, 8), lastRest))
	rest.Count++
	c.Rest = &rest
	return c
}

// BeginTrial returns the condition with its rest ended.
func (c Condition) BeginTrial(now time.Time) Condition {
	rest := *c.Rest
	rest.Until, rest.OnTrial = now, true
	c.Rest = &rest
	return c
}

// Forgive returns the condition without its rest or trial. The failures that led to it no longer count.
func (c Condition) Forgive(now time.Time) Condition {
	c.Rest, c.CountFrom, c.MendedAt = nil, now, now
	return c
}
