package traffic

import (
	"net"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

// cacheLife is how long a token that has run out, which nothing announces, may still be admitted.
const cacheLife = 2 * time.Second

// memberCache spares the database a query for each request of a busy client. Any change of rights empties it.
type memberCache struct {
	gate    *auth.Gate
	changed <-chan struct{}

	mu     sync.Mutex
	cached map[memberKey]*app.Project
	since  time.Time
}

// memberKey includes the address, so that the cache cannot help a guesser past the gate's throttle.
type memberKey struct{ authorization, project, address string }

func newMemberCache(s *store.Store, gate *auth.Gate) *memberCache {
	changed, _ := s.Subscribe(store.AccessTopic) // for as long as the store lasts
	return &memberCache{gate: gate, changed: changed}
}

// admit opens a project for the sender of a request. Sessions are not cached, since each of their requests is checked for forgery.
func (m *memberCache) admit(c echo.Context, project string) (*app.Project, error) {
	address, _, _ := net.SplitHostPort(c.Request().RemoteAddr)
	key := memberKey{c.Request().Header.Get(echo.HeaderAuthorization), project, address}
	member, cached := m.find(key)
	if member != nil {
		return member, nil
	}
	caller, err := m.gate.Caller(c)
	if err != nil {
		return nil, err
	}
	if member, err = caller.Project(c.Request().Context(), project); err == nil && strings.HasPrefix(key.authorization, "Bearer ") {
		m.mu.Lock()
		defer m.mu.Unlock()
		cached[key] = member // if rights have changed meanwhile, nobody reads this map again
	}
	return member, err
}

func (m *memberCache) find(key memberKey) (*app.Project, map[memberKey]*app.Project) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.changed:
		m.since = time.Time{}
	default:
	}
	if time.Since(m.since) >= cacheLife {
		m.cached, m.since = map[memberKey]*app.Project{}, time.Now()
	}
	return m.cached[key], m.cached
}
