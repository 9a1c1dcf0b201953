package vastai

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

const (
	day = 24 * time.Hour
	// dailyRows is the quota until a reply states one. It resets at midnight UTC.
	dailyRows = 20_000
	// Berth aims at half of the quota: a reserve for bursts, and a share that accrues over the day.
	reserveShare, accruingShare = 0.15, 0.35
	// answersAtFullStrain is how many answers the accruing share keeps renewed once the reserve is gone.
	answersAtFullStrain = 30
	// leastStrain keeps a quiet day from being spent just because it can be.
	leastStrain = 0.1
	// browsingStrain leaves the last of the reserve to renting.
	browsingStrain = 0.85

	// LongestKept bounds KeepFor.
	LongestKept = 6 * time.Hour
)

var errSpent = errors.New("its daily search quota is spent")

// Quota follows how many rows the account's searches have returned today. It goes by Vast.ai's count where
// replies carry one, since that includes other processes and programs.
type Quota struct {
	mu          sync.Mutex
	limit, used int
	resets      time.Time
	// spent refuses every search until the reset.
	spent error
}

// today locks the quota, and begins a new day if one is due.
func (q *Quota) today() (unlock func()) {
	q.mu.Lock()
	if now := time.Now(); !now.Before(q.resets) {
		q.limit, q.used, q.resets, q.spent = cmp.Or(q.limit, dailyRows), 0, now.Truncate(day).Add(day), nil
	}
	return q.mu.Unlock
}

// strain is how much of the reserve is gone: 1 when the searches are as far ahead of the day as Berth wants to get.
func (q *Quota) strain() float64 {
	accrued := accruingShare * (1 - float64(time.Until(q.resets))/float64(day))
	return (float64(q.used)/float64(q.limit) - accrued) / reserveShare
}

// KeepFor is how long to reuse an answer of so many rows. It grows with the strain, until renewals cost what accrues.
func (q *Quota) KeepFor(rows int) time.Duration {
	defer q.today()()
	strain, toAccrue := max(q.strain(), leastStrain), float64(day)*float64(rows)/(accruingShare*float64(q.limit))
	return time.Duration(min(toAccrue*answersAtFullStrain*strain*strain, float64(LongestKept)))
}

// CheckBrowsing refuses a search that is only for looking, while what is left is needed for renting.
func (q *Quota) CheckBrowsing() error {
	defer q.today()()
	if q.spent != nil || q.strain() < browsingStrain {
		return q.spent
	}
	return backend.Errorf(backend.Unavailable, "%w: %w, since %d of today's %d search rows are used and renting comes first", rest.ErrThrottled, rest.ErrGaveWay, q.used, q.limit)
}

func (q *Quota) check() error {
	defer q.today()()
	return q.spent
}

// record counts a reply.
func (q *Quota) record(header http.Header, rows int) {
	defer q.today()()
	q.used += rows
	limit, _ := strconv.Atoi(header.Get("X-Ratelimit-Limit")) // zero if absent
	left, err := strconv.Atoi(header.Get("X-Ratelimit-Remaining"))
	if err != nil || limit < 1000 { // a limit that small would be on requests, not on rows
		return
	}
	q.limit, q.used = limit, limit-left
	if reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil {
		q.resetIn(time.Until(time.Unix(reset, 0)))
	}
	if left <= 0 {
		q.stop(fmt.Errorf("all %d rows are used", limit))
	}
}

// refused stops the searching after Vast.ai has turned one down, and returns why.
func (q *Quota) refused(wait time.Duration, words error) error {
	defer q.today()()
	q.resetIn(wait)
	q.stop(words)
	return q.spent
}

func (q *Quota) resetIn(wait time.Duration) {
	if wait > 0 && wait <= day {
		q.resets = time.Now().Add(wait)
	}
}

func (q *Quota) stop(words error) {
	q.spent = backend.Errorf(backend.Unavailable, "%w: %w until %s (%s)", rest.ErrThrottled, errSpent, q.resets.UTC().Round(time.Minute).Format("15:04 UTC"), words.Error())
}
