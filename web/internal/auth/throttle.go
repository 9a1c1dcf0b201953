package auth

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A network may fail failureBurst times at once, and then once every failureInterval.
const (
	failureBurst    = 10
	failureInterval = 6 * time.Second
	maxNetworks     = 10000
)

// throttle counts failed sign-ins by network.
type throttle struct {
	mu      sync.Mutex
	budgets map[netip.Prefix]*rate.Limiter
	// overflow is shared by the networks for which budgets has no room.
	overflow *rate.Limiter
	sweptAt  time.Time
	// trusted holds the networks from which the admin's token has come.
	trusted map[netip.Prefix]bool
}

func newThrottle() *throttle {
	return &throttle{budgets: map[netip.Prefix]*rate.Limiter{}, overflow: newBudget(), trusted: map[netip.Prefix]bool{}}
}

func newBudget() *rate.Limiter { return rate.NewLimiter(rate.Every(failureInterval), failureBurst) }

// NetworkOf groups IPv6 addresses by /64, since one machine can have them all.
func NetworkOf(remote string) netip.Prefix {
	addrPort, _ := netip.ParseAddrPort(remote) // peers without an address share the zero prefix
	address, bits := addrPort.Addr().Unmap(), 64
	if address.Is4() {
		bits = 32
	}
	network, _ := address.Prefix(bits)
	return network
}

// fail counts a failure, and reports whether the network was still within its budget.
func (t *throttle) fail(from netip.Prefix) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.sweptAt) > time.Minute {
		t.sweptAt = time.Now()
		maps.DeleteFunc(t.budgets, func(_ netip.Prefix, budget *rate.Limiter) bool { return budget.Tokens() >= failureBurst })
	}
	if t.budgets[from] == nil {
		if len(t.budgets) >= maxNetworks {
			return t.overflow.Allow()
		}
		t.budgets[from] = newBudget()
	}
	return t.budgets[from].Allow()
}

// admit reports whether a right token that could have been guessed counts from this network.
func (t *throttle) admit(from netip.Prefix) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	budget := t.budgets[from]
	if budget == nil {
		budget = t.overflow
	}
	if t.trusted[from] || budget.Tokens() >= 1 {
		t.trusted[from] = true
		return true
	}
	return false
}
