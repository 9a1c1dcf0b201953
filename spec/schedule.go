package spec

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule starts a run at the times of any of its cron expressions, in UTC. Histories hold it.
type Schedule struct {
	Cron []string `json:"cron"`
}

// Next returns the first trigger after a time, in UTC, or the zero time if there is none.
// It reads no clock, so workflows may call it.
func (s Schedule) Next(after time.Time) time.Time {
	var first time.Time
	for _, expression := range s.Cron {
		times, err := parseCron(expression)
		if err != nil {
			continue // Parse lets no such expression through
		}
		if next := times.Next(after.UTC()); !next.IsZero() && (first.IsZero() || next.Before(first)) {
			first = next
		}
	}
	return first
}

func parseCron(expression string) (cron.Schedule, error) {
	// A zone would be read from the machine's files, and @every has no fixed times.
	if strings.Contains(expression, "=") {
		return nil, errors.New("schedules are in UTC and take no time zone")
	}
	if strings.HasPrefix(expression, "@every") {
		return nil, errors.New("@every names no fixed times")
	}
	return cron.ParseStandard(sundayAsZero(expression))
}

// sundayAsZero rewrites the 7 that crontab takes for Sunday, which the cron library refuses.
func sundayAsZero(expression string) string {
	fields := strings.Fields(expression)
	if len(fields) != 5 {
		return expression
	}
	days := strings.Split(strings.ToLower(fields[4]), ",")
	for i, d := range days {
		from, to, _ := strings.Cut(d, "-")
		switch {
		case from == "7" && (to == "" || to == "7"):
			days[i] = "0"
		case (to == "7" || to == "sun") && from != "sun":
			days[i] = from + "-6,0"
		}
	}
	fields[4] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}
