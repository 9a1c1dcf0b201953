// Package pgtest gives tests real, throwaway PostgreSQL servers.
//
// Most tests call Database, which shares one server across the test binary:
//
//	func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }
//
// A test that stops or restarts the server calls New for one of its own.
package pgtest

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/berth-run/berth/internal/testkit"
)

var shared struct {
	sync.Mutex
	server *Server
}

// Database returns the URL of an empty database on the shared server, and drops it after the test.
func Database(t testing.TB) string {
	t.Helper()
	return sharedServer(t).Database(t)
}

// Program returns the path of one of the shared server's programs, such as pg_dump.
func Program(t testing.TB, name string) string {
	t.Helper()
	return sharedServer(t).Program(name)
}

func sharedServer(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = mustStart(t, Options{})
	}
	return shared.server
}

// StopShared removes the shared server, if a test started it. Call it from TestMain.
func StopShared() {
	shared.Lock()
	defer shared.Unlock()
	if shared.server != nil {
		shared.server.Close()
		shared.server = nil
	}
}

// New starts a server for this test alone, and removes it afterwards.
func New(t testing.TB) *Server {
	t.Helper()
	s := mustStart(t, Options{})
	t.Cleanup(s.Close)
	return s
}

// Database returns the URL of an empty database on s, and drops it after the test.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	url, err := s.CreateDatabase()
	if err != nil {
		t.Fatal(err)
	}
	// The test may have stopped the server, whose files go with it anyway.
	t.Cleanup(func() { _ = s.dropDatabase(url) })
	return url
}

func mustStart(t testing.TB, opts Options) *Server {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(testkit.Need(t, "initdb", "postgresql")) // a link on PATH may not have the others beside it
	if err != nil {
		t.Fatal(err)
	}
	opts.BinDir = filepath.Dir(initdb)
	s, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}
