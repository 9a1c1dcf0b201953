package embedded

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.temporal.io/server/common/primitives"
)

// Temporal cannot be handed a listener, so a port is unguarded between the probe and its bind.
// These lie below the range from which the kernel gives ports to outgoing connections.
const firstPort, portCount = 20000, 12000

var loopback = netip.MustParseAddr("127.0.0.1")

// addresses says where each service listens.
type addresses map[primitives.ServiceName]netip.AddrPort

// dial returns the address at which this machine reaches a service.
func (a addresses) dial(service primitives.ServiceName) string {
	address := a[service]
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(loopback, address.Port())
	}
	return address.String()
}

func chooseAddresses(c Config) (addresses, error) {
	frontend, err := frontendAddress(c)
	if err != nil {
		return nil, err
	}
	chosen := addresses{primitives.FrontendService: frontend}
	for _, service := range []primitives.ServiceName{primitives.HistoryService, primitives.MatchingService} {
		if chosen[service], err = freeAddress(slices.Collect(maps.Values(chosen))); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// frontendAddress is the same from one start to the next, since custom workers are configured with it.
func frontendAddress(c Config) (netip.AddrPort, error) {
	if c.Listen != "" {
		address, err := netip.ParseAddrPort(c.Listen)
		if err != nil {
			return address, err
		}
		return address, probe(address)
	}
	path := filepath.Join(c.Dir, "port")
	recorded, _ := os.ReadFile(path) // missing or damaged, it is chosen anew
	if port, err := strconv.ParseUint(strings.TrimSpace(string(recorded)), 10, 16); err == nil && port != 0 {
		address := netip.AddrPortFrom(loopback, uint16(port))
		if probe(address) == nil {
			return address, nil
		}
		c.Log.Warn("Temporal's port is taken, so it moves to another: give custom workers a new `berth temporal env`", "port", port)
	}
	address, err := freeAddress(nil)
	if err != nil {
		return address, err
	}
	return address, os.WriteFile(path, fmt.Appendln(nil, address.Port()), 0o600)
}

func freeAddress(taken []netip.AddrPort) (netip.AddrPort, error) {
	err := errors.New("all were taken")
	for range 100 {
		address := netip.AddrPortFrom(loopback, uint16(firstPort+rand.IntN(portCount)))
		if slices.ContainsFunc(taken, func(other netip.AddrPort) bool { return other.Port() == address.Port() }) {
			continue
		}
		if err = probe(address); err == nil {
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("find a free loopback port: %w", err)
}

func probe(address netip.AddrPort) error {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	return listener.Close()
}
