package spec

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/quantity"
)

// Duration is a length of time, or Off. Its canonical form is seconds, or "off". Histories hold it.
type Duration time.Duration

// Off is the Duration that never ends.
const Off Duration = -1

const (
	day = 24 * time.Hour
	// forever is what Off lasts.
	forever = quantity.Longest
)

// IsOff reports whether d is Off.
func (d Duration) IsOff() bool { return d < 0 }

// Std returns d as a time.Duration. Off is a hundred years, so that it compares as the longest.
func (d Duration) Std() time.Duration {
	if d.IsOff() {
		return forever
	}
	return time.Duration(d)
}

// String writes the duration as a configuration would, such as 1h30m or off.
func (d Duration) String() string {
	if d.IsOff() {
		return "off"
	}
	text, left := "", time.Duration(d)
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if left >= unit.length {
			text += strconv.Itoa(int(left/unit.length)) + unit.name
			left %= unit.length
		}
	}
	if left > 0 || text == "" {
		text += seconds(left) + "s"
	}
	return text
}

// seconds writes d to the millisecond, which is as fine as a configuration gets.
func seconds(d time.Duration) string { return formatNumber(float64(d.Milliseconds()) / 1000) }

func fromSeconds(s float64) Duration {
	return Duration(time.Duration(math.Round(s*1000)) * time.Millisecond)
}

// MarshalJSON writes seconds or "off".
func (d Duration) MarshalJSON() ([]byte, error) {
	if d.IsOff() {
		return []byte(`"off"`), nil
	}
	return []byte(seconds(time.Duration(d))), nil
}

// UnmarshalJSON reads seconds or "off".
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == `"off"` {
		*d = Off
		return nil
	}
	var s float64
	if err := json.Unmarshal(data, &s); err != nil || s < 0 || s > forever.Seconds() {
		return fmt.Errorf(`duration %s is neither a number of seconds nor "off"`, data)
	}
	*d = fromSeconds(s)
	return nil
}
