package console

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/web/internal/readmodel"
)

var english = message.NewPrinter(language.English)

// formats are the functions that templates call.
var formats = template.FuncMap{
	"asset":         assetAddress,
	"nonce":         rand.Text,
	"now":           time.Now,
	"iso":           func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"unbroken":      unbroken,
	"elapsed":       elapsed,
	"seconds":       func(s float64) string { return elapsed(time.Unix(0, 0), time.Unix(int64(s), 0)) },
	"ago":           func(t time.Time) string { return strings.Fields(elapsed(t, time.Now()))[0] + " ago" },
	"count":         func(n int) string { return english.Sprint(n) },
	"dollars":       dollars,
	"hours":         hours,
	"percent":       func(share float64) string { return fmt.Sprintf("%.1f%%", share*100) },
	"megabits":      func(mbps float64) string { return english.Sprintf("%.0f Mbps", mbps) },
	"price":         price,
	"gigabytes":     gigabytes,
	"bytes":         func(n int64) string { return english.Sprintf("%d bytes", n) },
	"size":          fileSize,
	"clip":          clip,
	"plural":        plural,
	"portions":      portions,
	"phases":        phaseViews,
	"progress":      progress,
	"result":        func(raw json.RawMessage) string { return cmp.Or(readmodel.ResultValue(raw).Text, "–") },
	"hardware":      hardware,
	"offersHeading": offersHeading,
	"severity":      severity,
	"summary":       summary,
	"foreign":       api.IsRunOf,
	"defaults":      defaultsOf,
	"join":          func(items []string) string { return strings.Join(items, ", ") },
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

func dollars(amount float64) string { return english.Sprintf("$%.2f", amount) }

func hours(amount float64) string { return english.Sprintf("%.2f", amount) }

// price keeps a third decimal under a dollar, where offers differ by less than a cent.
func price(amount float64) string {
	if amount < 1 {
		return strings.TrimSuffix(fmt.Sprintf("$%.3f", amount), "0")
	}
	return dollars(amount)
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

func fileSize(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return plural(int(bytes), "byte")
	case bytes < 1<<20:
		return english.Sprintf("%.0f KB", float64(bytes)/(1<<10))
	}
	return gigabytes(float64(bytes) / gigabyte)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return english.Sprintf("%d %ss", n, noun)
}

func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// progress counts a sweep's points in words.
func progress(s *api.Sweep) string {
	var parts []string
	for _, p := range portions(s) {
		if p.Count > 0 {
			parts = append(parts, english.Sprintf("%d %s", p.Count, p.Label))
		}
	}
	return strings.Join(parts, ", ")
}

func hardware(gpus int, name string, memoryGB float64) string {
	if gpus == 0 {
		return "No GPU"
	}
	return fmt.Sprintf("%d × %s %s", gpus, name, gigabytes(memoryGB))
}

// offersHeading is the heading of a search for offers that did not give a whole list.
func offersHeading(state api.OfferState) string {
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

// severity tells a wait that somebody must end from one that may end by itself.
func severity(code api.WhyCode) string {
	if code == api.WhyCode(planner.CodeNeverFits) || code == api.WhyBackendRefused {
		return "error"
	}
	if code == api.WhyIdle {
		return "good"
	}
	return "warning"
}

// summary is a run's line in a list: where it runs, or else what was last said of it.
func summary(run api.Run) string {
	switch {
	case run.Sweep != nil:
		return progress(run.Sweep)
	case run.Held:
		return "Held until it is released"
	}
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
