package spec

import (
	"slices"
	"time"

	"github.com/berth-run/berth/spec/internal/document"
)

// defaultRetryEvents are those of true and always.
func defaultRetryEvents() []RetryEvent {
	return []RetryEvent{RetryNoCapacity, RetryInterruption, RetryError}
}

func allRetryEvents() []RetryEvent { return append(defaultRetryEvents(), RetryTimeLimit) }

// statedRetry is a retry as it was written, before its defaults.
type statedRetry struct {
	never       bool
	events      []RetryEvent
	duration    *Duration
	maxAttempts int
}

var retryEvents = wordsOf(enum("a retry event", nil, allRetryEvents()...)).then(func(v value, events []RetryEvent) []RetryEvent {
	if len(events) == 0 {
		v.fail("no event is listed", "list some of no-capacity, interruption, error and time-limit, or write retry: false")
	}
	return slices.DeleteFunc(allRetryEvents(), func(event RetryEvent) bool { return !slices.Contains(events, event) })
})

var retryWord = enum("a way to retry",
	map[string]string{"yes": "true", "on": "true", "false": "never", "no": "never", "off": "never"},
	"true", "always", "no-capacity", "never")

func readShortRetry(v value, r *statedRetry) {
	if event := RetryEvent(v.word()); event == RetryError || event == RetryInterruption || event == RetryTimeLimit {
		v.invalid("a way to retry", "write {on_events: ["+string(event)+"]}")
		return
	}
	switch retryWord.read(v) {
	case "never":
		r.never = true
	case "always":
		r.duration = new(Off)
	case "no-capacity":
		r.events = []RetryEvent{RetryNoCapacity, RetryInterruption}
	}
}

func (r *statedRetry) durationKey() key {
	return field("duration", &r.duration, limit(0), "How long to wait for the next start, or off for ever. The default is 1h.")
}

var retryObject = object[statedRetry]{
	name: "retry",
	keys: func(r *statedRetry) []key {
		return []key{
			field("on_events", &r.events, retryEvents, "The events to retry. The default is all but time-limit."),
			field("on", &r.events, retryEvents, "The same as on_events.").spelling(),
			field("true", &r.events, retryEvents, "What YAML 1.1 tools make of on.").spelling(),
			r.durationKey(),
			field("max_attempts", &r.maxAttempts, integer(1, maxCount), "The most attempts that may end in an error or at the time limit."),
		}
	},
	short: readShortRetry,
	check: func(v value, _ *statedRetry) {
		v.exclude("on_events", "keep on_events", "on", "true")
		v.exclude("on", "keep one of them", "true")
	},
}

func (r statedRetry) withDefaults() *Retry {
	if r.never {
		return nil
	}
	if r.events == nil {
		r.events = defaultRetryEvents()
	}
	return &Retry{OnEvents: r.events, Duration: valueOr(r.duration, Duration(time.Hour)), MaxAttempts: r.maxAttempts}
}

var retryForm = form[*Retry]{
	read:   func(v value) *Retry { return retryObject.read(v).withDefaults() },
	write:  writeRetry,
	schema: retryObject.schema,
}

func writeRetry(r *Retry) *document.Node {
	all, hour := slices.Equal(r.OnEvents, defaultRetryEvents()), r.Duration == Duration(time.Hour)
	switch {
	case r.MaxAttempts > 0:
	case all && hour:
		return writeBare("true")
	case all && r.Duration.IsOff():
		return writeText("always")
	case hour && slices.Equal(r.OnEvents, []RetryEvent{RetryNoCapacity, RetryInterruption}):
		return writeText("no-capacity")
	}
	return writeRetryInFull(r)
}

func writeRetryInFull(r *Retry) *document.Node {
	return retryObject.write(statedRetry{events: r.OnEvents, duration: &r.Duration, maxAttempts: r.MaxAttempts})
}

// retryKey writes a sweep's retry in full, since a duration that is left out has another default there.
func (r *Run) retryKey() key {
	f := retryForm
	if r.Sweep != nil {
		f.write = writeRetryInFull
	}
	k := field("retry", &r.Retry, f, "true, always, no-capacity, never, or the events to retry.")
	if r.NeverRetry {
		k.write = func() *document.Node { return writeText("never") }
	}
	return k
}

func checkRetry(v value, r *Run) {
	r.NeverRetry = r.Retry == nil && (r.NeverRetry || v.has("retry"))
	if r.Retry.Has(RetryTimeLimit) && r.MaxDurationOrDefault().IsOff() {
		v.get("retry").key().warn("time-limit has no effect without max_duration", "set max_duration")
	}
}

var legacyRetry = object[statedRetry]{
	keys: func(r *statedRetry) []key {
		// Whatever the order of the keys, a stated duration wins over the one that always implies.
		return []key{r.durationKey(), inert("retry", exactText, "true, false, always, no-capacity or never.", func(v value, _ string) {
			if stated := r.duration; v.Kind == document.Scalar {
				if readShortRetry(v, r); stated != nil {
					r.duration = stated
				}
			}
		})}
	},
	check: func(v value, r *statedRetry) { r.never = r.never || !v.has("retry") && !v.has("duration") },
}

// legacyRetryKey describes retry_policy. upgradeRetry has taken it out before keys are read.
var legacyRetryKey = key{name: "retry_policy", doc: "The older spelling of retry.", schema: legacyRetry.schema, read: func(value) {}}

// upgradeRetry rewrites retry_policy as retry, so that profiles and overrides meet one spelling.
func upgradeRetry(parent value) {
	old := parent.get("retry_policy")
	if !old.stated() {
		return
	}
	remove(parent.Node, "retry_policy")
	retry := legacyRetry.read(old).withDefaults()
	if parent.has("retry") {
		old.key().warn("retry_policy has no effect beside retry", "remove it")
		return
	}
	n, spelled := writeBare("false"), "false"
	if retry != nil {
		n = writeRetry(retry)
		if spelled = n.Text; n.Kind == document.Map {
			spelled = "{on_events: [" + joinStated(", ", texts(retry.OnEvents)...) + "], duration: " + retry.Duration.String() + "}"
		}
	}
	old.key().warn("retry_policy is the older spelling", "write retry: "+spelled)
	n.Position, n.KeyPosition = old.Position, old.KeyPosition
	put(parent.Node, "retry", n)
}
