package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Policy is how a project's members share what it has. The zero value sets no rule.
type Policy struct {
	Type      Type       `json:"type"`
	FairShare *FairShare `json:"fair_share,omitempty"`
	// These three bind only members with the role user. MaxDuration is for tasks and dev environments.
	MaxPriority       *int      `json:"max_priority,omitempty"`
	MaxDuration       *Duration `json:"max_duration,omitempty"`
	MaxWaitingPerUser int       `json:"max_waiting_per_user,omitempty"` // 0 is no limit

	Defaults Defaults `json:"defaults,omitempty"`
	Budgets  []Budget `json:"budgets,omitempty"`
}

// FairShare gives the next start within a priority to the user with the least recent GPU time for their weight.
type FairShare struct {
	HalfLife *Duration `json:"half_life,omitempty"`
	// Weights are by user. One who is not listed has 1.
	Weights map[string]float64 `json:"weights,omitempty"`
}

// DefaultHalfLife is the time after which GPU time counts half, unless a policy says otherwise.
const DefaultHalfLife = 7 * 24 * time.Hour

// HalfLifeOrDefault returns the time after which GPU time counts half.
func (f FairShare) HalfLifeOrDefault() Duration {
	return valueOr(f.HalfLife, Duration(DefaultHalfLife))
}

// Budget bounds what is spent in each period. Exactly one of Dollars and GPUHours is set.
type Budget struct {
	Period Period `json:"period"`
	// PerUser gives each user that much, in place of the project as a whole.
	PerUser  bool    `json:"per_user,omitempty"`
	Dollars  float64 `json:"dollars,omitempty"`
	GPUHours float64 `json:"gpu_hours,omitempty"`
	// Stop interrupts running jobs once it is spent.
	Stop bool `json:"stop,omitempty"`
}

// Period is a stretch of the calendar, in UTC.
type Period string

// The values of period. A week begins on Monday.
const (
	PeriodDay   Period = "day"
	PeriodWeek  Period = "week"
	PeriodMonth Period = "month"
)

// Around returns the beginning of the period that holds a time, and that of the next.
func (p Period) Around(t time.Time) (from, until time.Time) {
	t = t.UTC()
	day := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
	switch p {
	case PeriodWeek:
		from = day.AddDate(0, 0, -(int(day.Weekday())+6)%7)
		return from, from.AddDate(0, 0, 7)
	case PeriodMonth:
		from = day.AddDate(0, 0, 1-day.Day())
		return from, from.AddDate(0, 1, 0)
	default:
		return day, day.AddDate(0, 0, 1)
	}
}

// Defaults are values for some of a run's scheduling keys, each in its canonical form.
type Defaults map[string]json.RawMessage

// Fill returns a copy of a run with the defaults for the keys that it leaves unset, and names those keys. A service
// takes no max_duration from them, and a sweep no limit on its wait.
func (d Defaults) Fill(run Run) (filled Run, keys []string, err error) {
	var stated map[string]json.RawMessage
	if err := recode(run, &stated); err != nil {
		return run, nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(d)) {
		exempt := key == "retry" && run.NeverRetry || key == "max_duration" && run.Type == TypeService
		if stated[key] == nil && !exempt {
			stated[key], keys = d[key], append(keys, key)
		}
	}
	if err := recode(stated, &filled); err != nil {
		return run, nil, err
	}
	if filled.Sweep != nil && slices.Contains(keys, "retry") {
		filled.Retry.Duration = Off
	}
	return filled, keys, nil
}

// recode reads one type's JSON as another.
func recode[From, To any](from From, to *To) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
