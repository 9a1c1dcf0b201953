package cli

import (
	"regexp"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// timeInMessage matches the forms in which the server's messages give a time.
var timeInMessage = regexp.MustCompile(`(\d{1,2} \w{3} \d{4} at )?\d\d:\d\d(:\d\d)? UTC`)

// localTimes puts the times within a message into now's zone, as all others are. One without a date is taken to be today's.
func localTimes(message string, now time.Time) string {
	dated, undated := strings.Replace(api.DateInMessage, "UTC", "MST", 1), strings.Replace(api.ClockInMessage, "UTC", "MST", 1)
	return timeInMessage.ReplaceAllStringFunc(message, func(written string) string {
		if at, err := time.Parse(dated, written); err == nil {
			return at.In(now.Location()).Format(dated)
		}
		if at, err := time.Parse(time.DateOnly+undated, now.UTC().Format(time.DateOnly)+written); err == nil {
			return at.In(now.Location()).Format(undated)
		}
		return written
	})
}
