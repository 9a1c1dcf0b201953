package signals

import (
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

func TestHostsThatWaitShareASignalAndItsOutcome(t *testing.T) {
	const hosts = hostsPerSignal
	var a announcer
	var signals atomic.Int32
	var callers sync.WaitGroup
	busy, proceed, refused := make(chan struct{}), make(chan struct{}), errors.New("refused")
	send := func(batch []wire.HostUpdate) error {
		if signals.Add(1) == 1 {
			close(busy)
			<-proceed
			return nil
		}
		assert.Len(t, batch, hosts)
		return refused
	}
	callers.Go(func() { assert.NoError(t, a.announce(t.Context(), wire.HostUpdate{}, send)) })
	<-busy
	for i := range hosts {
		host := wire.HostUpdate{Host: placement.Host{ID: strconv.Itoa(i)}}
		callers.Go(func() { assert.ErrorIs(t, a.announce(t.Context(), host, send), refused) })
	}
	for waiting := false; !waiting; runtime.Gosched() {
		a.mu.Lock()
		waiting = a.open != nil && len(a.open.hosts) == hosts
		a.mu.Unlock()
	}
	close(proceed)
	callers.Wait()
	require.EqualValues(t, 2, signals.Load())
}
