package pgtest

import (
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
)

// Pooled returns the URL of an empty database on the shared server, behind a PgBouncer in session mode.
func Pooled(t testing.TB) string {
	t.Helper()
	program, s := testkit.Need(t, "pgbouncer", "pgbouncer"), sharedServer(t)
	address, err := url.Parse(s.Database(t))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	address.Host = listener.Addr().String()

	name := address.User.Username()
	for file, text := range map[string]string{
		name + ".users": fmt.Sprintf("%q %q\n", name, s.password),
		name + ".ini": fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\n"+
			"auth_type = plain\nauth_file = %s.users\npool_mode = session\ndefault_pool_size = 60\n", s.port, address.Port(), name),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, file), []byte(text), 0o644)) // for its user to read, inside a private folder
	}
	cmd := s.command("sh", "-c", supervisor, "TERM", program, name+".ini")
	lifeline, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = lifeline.Close()
		_ = cmd.Wait()
	})
	db, err := sql.Open("postgres", address.String())
	require.NoError(t, err)
	defer func() { _ = db.Close() }()
	require.Eventually(t, func() bool { return db.Ping() == nil }, startTimeout, 20*time.Millisecond, "PgBouncer did not start")
	return address.String()
}
