package proxy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// maxBuckets bounds the memory that one service's callers can fill with keys of their own choosing. Past it, a limit's new keys share one bucket.
const maxBuckets = 100_000

// Caller is who sent a request, as rate limits tell callers apart.
type Caller struct {
	// User is empty for a service that asks for no token.
	User    string
	Network netip.Prefix
	// Header reads the request's headers as they came, with their credentials.
	Header func(name string) string
}

func (c Caller) key(by spec.RateLimitKey) string {
	switch by.Type {
	case spec.KeyHeader:
		return c.Header(by.Header)
	case spec.KeyUser:
		return c.User
	default:
		return c.Network.String()
	}
}

// RetryError is a refusal that the same request may not get later.
type RetryError struct {
	error
	After time.Duration
}

func (e RetryError) Unwrap() error { return e.error }

// limitOn returns the limit with the longest prefix of a path, which is first made plain as a server would.
func limitOn(limits []spec.RateLimit, requested string) (found spec.RateLimit, ok bool) {
	plain := path.Clean("/" + requested)
	if _, last := path.Split(requested); plain != "/" && (last == "" || last == "." || last == "..") {
		plain += "/"
	}
	longest := 0
	for _, limit := range limits {
		if prefix := plainPrefix(limit); strings.HasPrefix(plain, prefix) && len(prefix) > longest {
			found, longest = limit, len(prefix)
		}
	}
	return found, longest > 0
}

// plainPrefix spells a limit's prefix as the paths are spelt that it is compared with.
func plainPrefix(limit spec.RateLimit) string {
	prefix := unescaped(limit.PrefixOrDefault())
	for strings.Contains(prefix, "//") {
		prefix = strings.ReplaceAll(prefix, "//", "/")
	}
	return prefix
}

// checkRate refuses a request for an unescaped path that passes one of the service's limits.
func (s *Service) checkRate(ctx context.Context, caller Caller, requested string) error {
	if len(s.config.RateLimits) == 0 {
		return nil
	}
	limit, limited := limitOn(s.config.RateLimits, requested)
	if !limited {
		return nil
	}
	wait, err := s.entry.proxy.buckets.fill(ctx, s.run.ID, limit, caller.key(limit.Key), time.Now())
	if err != nil || wait == 0 {
		return err
	}
	s.entry.countLimited()
	return RetryError{After: wait, error: refusal.New(refusal.TooMany, "service %s allows each caller %s requests a second under %s, with a burst of %d",
		s.run.Name, strconv.FormatFloat(limit.RPS, 'f', -1, 64), limit.PrefixOrDefault(), limit.Burst)}
}

// bucketID is a hash, since a key may be a credential, and of any length.
type bucketID [sha256.Size]byte

// buckets are nginx's leaky ones. Each holds the time at which it will be empty.
type buckets struct {
	// shared has the last word where there may be other web processes. What is kept here then only spares it the requests that are refused.
	shared *store.Store

	mu sync.Mutex
	// byRun keeps services apart, so that one with too many callers takes no room from another.
	byRun map[string]map[bucketID]time.Time
}

// of needs the lock.
func (b *buckets) of(runID string) map[bucketID]time.Time {
	if b.byRun == nil {
		b.byRun = map[string]map[bucketID]time.Time{}
	}
	if b.byRun[runID] == nil {
		b.byRun[runID] = map[bucketID]time.Time{}
	}
	return b.byRun[runID]
}

// fill adds a request to a caller's bucket, or returns how long it will be until there is room.
func (b *buckets) fill(ctx context.Context, runID string, limit spec.RateLimit, key string, now time.Time) (wait time.Duration, err error) {
	interval := limit.Interval()
	depth := interval * time.Duration(limit.Burst)
	idOf := func(key string) bucketID { // a limit that is changed starts afresh
		return sha256.Sum256([]byte(strings.Join([]string{runID, limit.PrefixOrDefault(), interval.String(), depth.String(), key}, " ")))
	}
	id := idOf(key)
	b.mu.Lock()
	own := b.of(runID)
	if _, known := own[id]; !known && len(own) >= maxBuckets {
		id = idOf("")
	}
	level := max(own[id].Sub(now), 0)
	if level <= depth {
		own[id] = now.Add(level + interval)
	}
	b.mu.Unlock()
	if level > depth || b.shared == nil {
		return max(level-depth, 0), nil
	}
	emptyAt, added, err := b.shared.FillBucket(ctx, hex.EncodeToString(id[:]), now, interval, depth)
	if err != nil {
		return 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.of(runID)[id] = emptyAt; added {
		return 0, nil
	}
	return max(emptyAt.Sub(now)-depth, time.Microsecond), nil
}

func (b *buckets) forgetEmpty(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for runID, own := range b.byRun {
		maps.DeleteFunc(own, func(_ bucketID, emptyAt time.Time) bool { return emptyAt.Before(now) })
		if len(own) == 0 {
			delete(b.byRun, runID)
		}
	}
}
