// Package browser works the console and Temporal UI in headless Chromium.
package browser

import (
	"testing"

	// With berthd's packages among its own, `go test` compiles them before its clock starts, and
	// knows that a change to them makes a cached result stale.
	_ "github.com/berth-run/berth/internal/server"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestMain(m *testing.M) { berthtest.Main(m) }
