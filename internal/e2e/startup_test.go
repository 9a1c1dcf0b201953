package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

// refusedStart runs a berthd that must fail, and returns what it said.
func refusedStart(t *testing.T, r *berthtest.Rig, code int, args ...string) string {
	t.Helper()
	result := r.Exec(r.ServerCommand(args...))
	require.Equal(t, code, result.Code, result.Stderr)
	return result.Stderr
}

func TestBerthdServesOnAfterItsApplyFails(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{LocalBlocks: 1, Env: []string{"GREETING=from the shell"}})
	r.Options.Args = []string{"--apply", r.Write("task.yml", "{type: task, name: broken, env: [GREETING], commands: ['echo $GREETING', 'exit 3']}")}
	r.Start()
	r.Until("the end of --apply", func() bool { return strings.Contains(r.Server.Log(), "Berth is serving") })
	require.Contains(t, r.Server.Log(), "from the shell")
	require.Contains(t, r.Server.Log(), "exit_code=3")
	require.Equal(t, api.RunFailed, r.Run("broken").Status)
}

func TestBadSettingsAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{})
	require.Contains(t, refusedStart(t, r, 2, "--retention", "30"), "such as 90d")
	require.Contains(t, refusedStart(t, r, 1, "--apply", r.Write("task.yml", "type: task\ncomands: [ls]\n")), "task.yml:2:1")
	require.NoDirExists(t, r.DataDir())

	r.Write("data/server.yml", "projects:\n  - name: main\n    backend: []\n")
	require.Contains(t, refusedStart(t, r, 1), `server.yml:3:5: unknown key "backend"; did you mean backends?`)
	require.NoFileExists(t, r.Path("data/encryption.key"))
}

func TestASecondBerthdIsTurnedAway(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	require.Contains(t, refusedStart(t, r, 1, "--listen", "127.0.0.1:0"), fmt.Sprintf("another berthd (process %d)", r.Server.PID()))
	require.Contains(t, refusedStart(t, r, 1, "--data-dir", r.Path("other")), "choose another address with --listen")
	require.NoError(t, r.Healthy())
}

func TestNewerDataAndAWrongKeyAreRefused(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Stop()

	r.Write("data/format", "999\n")
	require.Contains(t, refusedStart(t, r, 1), "newer Berth (format 999")
	r.Write("data/format", "1\n")

	require.Contains(t, refusedStart(t, r, 1, "--encryption-key-file", r.Write("wrong.key", strings.Repeat("00", 32))), "wrong.key: the encryption key is not the one")
	require.NoError(t, os.Rename(r.Path("data/encryption.key"), r.Path("moved.key")))
	require.Contains(t, refusedStart(t, r, 1), "its encryption key is missing")
	require.NoFileExists(t, r.Path("data/encryption.key"))
	r.Options.Args = []string{"--encryption-key-file", r.Path("moved.key")}
	r.Start()
	r.Stop()

	driver, address := "sqlite", r.Path("data/berth.db")
	if r.Options.DatabaseURL != "" {
		driver, address = "postgres", r.Options.DatabaseURL
	}
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	require.Contains(t, refusedStart(t, r, 1), "newer Berth (schema 9999")
}

func TestAShutdownLeavesJobsRunning(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, Args: []string{"--log-format", "json"}})
	r.Hold("first")
	r.AwaitStarts("first", 1)
	r.Hold("second")
	r.Stop()
	for line := range strings.Lines(berthtest.SignInLink.ReplaceAllString(r.Server.Log(), "")) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "Sign in") {
			require.Contains(t, line, `"level":"INFO"`, "a start and a stop are quiet")
		}
	}

	r.Release("first")
	r.Until("the job to end without berthd", func() bool { return len(r.Events(berthtest.Ended, "first")) == 1 })
	r.Start()
	r.Release("second")
	require.Equal(t, 1, r.Reach("first", api.RunDone).Attempt)
	require.Equal(t, "held\nreleased\n", r.Logs("first"))
	r.Reach("second", api.RunDone)
	require.Equal(t, []string{"first", "second"}, r.Starts(""))
	require.Len(t, berthtest.SignInLink.FindAllString(r.Server.Log(), -1), 1, "a service's journal gets a link at the first start only")
}

func TestTheGeneratedTokenIsKeptUntilItsFileIsRemoved(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{Args: []string{"--admin-token="}})
	const elsewhere = "projects:\n- {name: main, url: 'http://127.0.0.1:1', token: of-another-server}\n"
	r.Write("data/client.yml", elsewhere)
	restart := func() *berthtest.Rig {
		r.Start()
		token, err := os.ReadFile(r.Path("data/admin-token"))
		require.NoError(t, err)
		return r.User(strings.TrimSpace(string(token)))
	}
	first := restart()
	r.Kill()
	require.Equal(t, first.Token, restart().Token)
	r.Kill()
	require.NoError(t, os.Remove(r.Path("data/admin-token")))
	require.Equal(t, http.StatusOK, restart().Send(http.MethodGet, "runs", nil).Status)
	require.Equal(t, http.StatusUnauthorized, first.Send(http.MethodGet, "runs", nil).Status)

	kept, err := os.ReadFile(r.Path("data/client.yml"))
	require.NoError(t, err)
	require.Equal(t, elsewhere, string(kept), "the way to another server is not overwritten")
}

func TestThePasswordMayComeFromPGPASSWORD(t *testing.T) {
	t.Parallel()
	parts := regexp.MustCompile(`^(postgres://\w+):(\w+)(@.*)$`).FindStringSubmatch(pgtest.Database(t))
	r := berthtest.New(t, berthtest.Options{DatabaseURL: parts[1] + parts[3]})
	require.Contains(t, refusedStart(t, r, 1), "password")
	r.Options.Env = []string{"PGPASSWORD=" + parts[2]}
	r.Start()
}

// writeListenerCertificate writes a new self-signed pair, and returns a client that trusts it alone.
func writeListenerCertificate(t *testing.T, r *berthtest.Rig) *http.Client {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	r.Write("cert.pem", string(certPEM))
	r.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func TestHTTPSWithARenewedCertificate(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{LocalBlocks: 1, Args: []string{
		"--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem", "--public-url", "https://127.0.0.1:1", "--apply", berthtest.SourcePath(t, "examples/hello.yml"),
	}})
	r.URL, r.HTTP = "https://"+r.Address, writeListenerCertificate(t, r)
	r.Start()
	r.Until("the end of --apply", func() bool { return strings.Contains(r.Server.Log(), "Berth is serving") })
	require.Contains(t, r.Server.Log(), "Hello from Berth!", "--apply does not depend on the public URL")
	require.Contains(t, r.Server.Log(), "https://127.0.0.1:1/signin")

	r.HTTP = writeListenerCertificate(t, r)
	require.NoError(t, r.Healthy())
}

func TestTheProfilerListensWhereItIsTold(t *testing.T) {
	t.Parallel()
	address, err := berthtest.FreeAddress()
	require.NoError(t, err)
	r := berthtest.Start(t, berthtest.Options{Args: []string{"--debug-listen", address}})
	require.NoError(t, berthtest.NewClient("http://"+address, "").Call(http.MethodGet, "/debug/pprof/heap", nil, nil))
	require.NotEqual(t, http.StatusOK, r.Send(http.MethodGet, "/debug/pprof/heap", nil).Status)
}

func TestCheckBackendsReportsEachAndRentsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{Env: []string{"BERTH_DATA_DIR=data", "BERTH_RENT=true"}})
	check := func(args ...string) berthtest.Result {
		return r.Exec(r.Command(r.Binaries.Berthd(), append([]string{"check-backends"}, args...)...))
	}
	require.Contains(t, check().Stderr, "lists no backends")

	good, bad := cloudtest.Start(t, "vastai", cloudtest.Options{SSH: true}), cloudtest.Start(t, "lambda", cloudtest.Options{})
	wrongKey := bad.Config()
	wrongKey.Creds.APIKey = "wrong"
	text, err := json.Marshal(berthtest.Config{"projects": []berthtest.Config{{"name": "main", "backends": []any{wrongKey, good.Config()}}}})
	require.NoError(t, err)
	r.Write("data/server.yml", string(text))

	result := check()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stdout, "lambda: FAILED")
	require.Contains(t, result.Stdout, "vastai: the credentials work")
	require.Contains(t, result.Stderr, "1 of 2 backends failed")
	require.Empty(t, good.History())

	result = check("vastai", "--rent")
	require.Zero(t, result.Code, result.Stdout+result.Stderr)
	require.Len(t, good.History(), 2, "one on demand and one spot")
	require.Empty(t, good.Machines())
}
