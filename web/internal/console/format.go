package console

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/berth-run/berth/internal/api"
)

var english = message.NewPrinter(language.English)

// formats are the functions that templates call.
var formats = template.FuncMap{
	"asset":     assetAddress,
	"nonce":     rand.Text,
	"now":       time.Now,
	"iso":       func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"unbroken":  unbroken,
	"elapsed":   elapsed,
	"ago":       func(t time.Time) string { return strings.Fields(elapsed(t, time.Now()))[0] + " ago" },
	"count":     func(n int) string { return english.Sprint(n) },
	"dollars":   func(d float64) string { return english.Sprintf("$%.2f", d) },
	"hours":     func(h float64) string { return english.Sprintf("%.2f", h) },
	"percent":   func(share float64) string { return fmt.Sprintf("%.1f%%", share*100) },
	"megabits":  func(mbps float64) string { return english.Sprintf("%.0f Mbps", mbps) },
	"price":     price,
	"gigabytes": gigabytes,
	"bytes":     func(n int64) string { return english.Sprintf("%d bytes", n) },
	"hardware":  hardware,
	"searched":  searched,
	"gravity":   gravity,
	"summary":   summary,
	"join":      func(items []string) string { return strings.Join(items, ", ") },
}

// stretch is what the template "duration" shows. FinishedAt is zero while it lasts.
type stretch struct{ StartedAt, FinishedAt time.Time }

// unbroken is one stretch as long as the time for which a run has had a command running.
func unbroken(run api.Run) stretch {
	ran := run.Duration(run.RunningSince)
	if !run.RunningSince.IsZero() {
		return stretch{StartedAt: run.RunningSince.Add(-ran)}
	}
	return stretch{StartedAt: run.StartedAt, FinishedAt: run.StartedAt.Add(ran)}
}

// elapsed writes the two largest units. time.js counts on in the same form.
func elapsed(from, to time.Time) string {
	s := max(0, int(to.Sub(from).Seconds()))
	switch m, h, d := s/60, s/3600, s/86400; {
	case d > 0:
		return fmt.Sprintf("%dd %dh", d, h%24)
	case h > 0:
		return fmt.Sprintf("%dh %dm", h, m%60)
	case m > 0:
		return fmt.Sprintf("%dm %ds", m, s%60)
	}
	return fmt.Sprintf("%ds", s)
}

// price keeps a third decimal under a dollar, where offers differ by less than a cent.
func price(dollars float64) string {
	if dollars < 1 {
		return strings.TrimSuffix(fmt.Sprintf("$%.3f", dollars), "0")
	}
	return english.Sprintf("$%.2f", dollars)
}

func gigabytes(gb float64) string {
	switch {
	case gb < 1:
		return fmt.Sprintf("%.0f MB", gb*1024)
	case gb < 10:
		return fmt.Sprintf("%g GB", math.Round(gb*10)/10)
	}
	return english.Sprintf("%.0f GB", gb)
}

func hardware(gpus int, name string, memoryGB float64) string {
	if gpus == 0 {
		return "No GPU"
	}
	return fmt.Sprintf("%d × %s %s", gpus, name, gigabytes(memoryGB))
}

// searched is the heading of a search for offers that did not give a whole list.
func searched(state api.OfferState) string {
	switch state {
	case api.OffersLoading:
		return "Still searching"
	case api.OffersThrottled:
		return "Held back by a rate limit"
	case api.OffersRefused:
		return "Refused by a backend"
	case api.OffersFailed:
		return "A backend failed"
	case api.OffersNoBackend:
		return "No backend"
	default:
		return "No offers"
	}
}

// gravity tells a wait that somebody must end from one that may end by itself.
func gravity(code api.WhyCode) string {
	if code == "never_fits" || code == api.WhyBackendRefused {
		return "error"
	}
	return "warning"
}

// summary is a run's line in a list: where it runs, or else what was last said of it.
func summary(run api.Run) string {
	switch run.Status {
	case api.RunRunning:
		return placeOf(run)
	case api.RunPending:
		return cmp.Or(run.Message, "In the queue")
	case api.RunDone:
		return run.Message
	default:
		return cmp.Or(run.Message, strings.ReplaceAll(string(run.Reason), "_", " "))
	}
}

func placeOf(run api.Run) string {
	var instances []string
	gpus := 0
	for _, job := range run.Jobs {
		instances = append(instances, job.Instance)
		gpus += job.GPUs
	}
	slices.Sort(instances)
	where := strings.Join(slices.Compact(instances), ", ")
	switch gpus {
	case 0:
		return where
	case 1:
		return "1 GPU on " + where
	}
	return fmt.Sprintf("%d GPUs on %s", gpus, where)
}
