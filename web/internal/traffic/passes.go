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

// passLife is how long a token that has run out, which nothing announces, may still be admitted.
const passLife = 2 * time.Second

// passes spares the database a query for each request of a busy client. Any change of rights voids them all.
type passes struct {
	gate    *auth.Gate
	changed <-chan struct{}

	mu     sync.Mutex
	issued map[holder]*app.Project
	since  time.Time
}

// holder includes the address, so that a pass cannot help a guesser past the gate's throttle.
type holder struct{ authorization, project, address string }

func newPasses(s *store.Store, gate *auth.Gate) *passes {
	changed, _ := s.Subscribe(store.AccessTopic) // for as long as the store lasts
	return &passes{gate: gate, changed: changed}
}

// admit opens a project for the sender of a request. Sessions get no pass, since each of their requests is checked for forgery.
func (p *passes) admit(c echo.Context, project string) (*app.Project, error) {
	address, _, _ := net.SplitHostPort(c.Request().RemoteAddr)
	who := holder{c.Request().Header.Get(echo.HeaderAuthorization), project, address}
	member, issued := p.find(who)
	if member != nil {
		return member, nil
	}
	caller, err := p.gate.Caller(c)
	if err != nil {
		return nil, err
	}
	if member, err = caller.Project(c.Request().Context(), project); err == nil && strings.HasPrefix(who.authorization, "Bearer ") {
		p.mu.Lock()
		defer p.mu.Unlock()
		issued[who] = member // if rights have changed meanwhile, nobody reads this map again
	}
	return member, err
}

func (p *passes) find(who holder) (*app.Project, map[holder]*app.Project) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.changed:
		p.since = time.Time{}
	default:
	}
	if time.Since(p.since) >= passLife {
		p.issued, p.since = map[holder]*app.Project{}, time.Now()
	}
	return p.issued[who], p.issued
}
