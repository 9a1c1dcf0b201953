package store_test

import (
	"testing"

	"github.com/berth-run/berth/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }
