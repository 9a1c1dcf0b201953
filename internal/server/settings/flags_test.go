package settings

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/launch"
)

func bound() (*Flags, *pflag.FlagSet) {
	flags, set := &Flags{}, pflag.NewFlagSet("berthd", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags.BindDataDir(set)
	flags.Bind(set)
	return flags, set
}

func parse(args string, env map[string]string) (Flags, error) {
	flags, set := bound()
	if err := errors.Join(set.Parse(strings.Fields(args)), ReadEnv(set, func(name string) string { return env[name] })); err != nil {
		return *flags, err
	}
	err := errors.Join(flags.ResolveDataDir("/home/user-1"), flags.Resolve(set))
	return *flags, err
}

func TestDefaults(t *testing.T) {
	flags, err := parse("", nil)
	require.NoError(t, err)
	require.Equal(t, Flags{
		DataDir: "/home/user-1/.berth", Listen: "127.0.0.1:7070", Temporal: Temporal{Namespace: "default"},
		Roles: Roles{Web: true, Worker: true}, LocalBlocks: AutoBlocks, LogLimit: 128 << 20, LogFormat: TextLog,
		Images: launch.DefaultImages, UploadLimit: 100 << 20, ArtifactLimit: 200 << 30, LostAfter: 2 * time.Minute, SweepInterval: 15 * time.Second,
		HealthInterval: time.Minute, ServiceDomain: "localhost",
	}, flags)
}

func TestTheServiceDomain(t *testing.T) {
	for args, want := range map[string]string{
		"--listen [::1]:1": "localhost", "--listen :1": "", "--public-url http://berth.test": "", "--tls-cert-file c --tls-key-file k": "",
		"--service-domain off": "", "--service-domain *.Apps.example.com.": "apps.example.com",
	} {
		flags, err := parse(args, nil)
		require.NoError(t, err)
		require.Equal(t, want, flags.ServiceDomain, args)
	}
	for _, domain := range []string{"https://apps.test", "apps.test:80", "127.0.0.1"} {
		_, err := parse("--service-domain "+domain, nil)
		require.ErrorContains(t, err, "without a scheme or a port")
	}
}

func TestAFlagBeatsItsVariableAndAnEmptyVariableIsUnset(t *testing.T) {
	flags, err := parse("--listen :1", map[string]string{
		"BERTH_LISTEN": ":2", "BERTH_DATA_DIR": "~/elsewhere", "BERTH_LOG_LEVEL": "DEBUG", "BERTH_TEMPORAL_NAMESPACE": "",
		"BERTH_LOG_LIMIT": "1.5 GiB", "BERTH_RETENTION": "2d12h", "BERTH_PUBLIC_URL": "https://berth.example.com/",
	})
	require.NoError(t, err)
	require.Equal(t, Flags{
		DataDir: "/home/user-1/elsewhere", Listen: ":1", PublicURL: "https://berth.example.com", Temporal: Temporal{Namespace: "default"},
		Roles: Roles{Web: true, Worker: true}, LocalBlocks: AutoBlocks, LogLimit: 1536 << 20, Retention: 60 * time.Hour,
		Images: launch.DefaultImages, UploadLimit: 100 << 20, ArtifactLimit: 200 << 30, LostAfter: 2 * time.Minute, SweepInterval: 15 * time.Second,
		HealthInterval: time.Minute,
		LogFormat:      TextLog, LogLevel: slog.LevelDebug,
	}, flags)

	_, err = parse("", map[string]string{"BERTH_LOCAL_BLOCKS": "many"})
	require.ErrorContains(t, err, "BERTH_LOCAL_BLOCKS")
}

func TestAnExistingClusterRemovesTheLocalFleetUnlessItIsAskedFor(t *testing.T) {
	flags, err := parse("--temporal-address t:7233", nil)
	require.NoError(t, err)
	require.Zero(t, flags.LocalBlocks)

	flags, err = parse("--temporal-address t:7233", map[string]string{"BERTH_LOCAL_BLOCKS": "auto"})
	require.NoError(t, err)
	require.Equal(t, AutoBlocks, flags.LocalBlocks)
}

func TestMistakesAreNamedAndSecretsAreNot(t *testing.T) {
	const shared = "--database-url postgres://db/berth --temporal-address t:7233 "
	for args, want := range map[string]string{
		"--listen 7070":                               "--listen must be HOST:PORT",
		"--listen :70000":                             "--listen must be HOST:PORT",
		"--public-url berth.example.com":              "--public-url must be a URL",
		"--public-url https://example.com/berth":      "without a path",
		"--tls-key-file key.pem":                      "go together",
		"--database-url mysql://u:hunter2@db/berth":   "--database-url must be postgres://",
		"--database-url postgres://u:hunter2%zz@db/b": "percent-encoded",
		"--roles scheduler":                           "write web, worker or web,worker",
		"--roles worker":                              "needs --database-url and --temporal-address",
		shared + "--roles worker --local-blocks 2":    "--local-blocks needs both roles",
		shared + "--roles worker --apply a.yml":       "--apply needs the web role",
		shared + "--temporal-listen 127.0.0.1:7233":   "is for the embedded server",
		shared + "--temporal-tls-cert-file c.pem":     "go together",
		"--temporal-address http://t:7233":            "must be HOST:PORT",
		"--temporal-api-key hunter2":                  "need --temporal-address",
		"--temporal-listen 127.0.0.1:0":               "must be IP:PORT",
		"--local-blocks -1":                           "write auto, or a number",
		"--log-limit 0":                               "write a size",
		"--log-limit 128XB":                           "write a size",
		"--retention 30":                              "such as 90d",
		"--retention -1h":                             "such as 90d",
		"--retention 999999999d":                      "such as 90d",
		"--lost-after off":                            "cannot be off",
		"--log-format xml":                            "write text or json",
		"--log-level loud":                            "write debug, info, warn or error",
		"--debug-listen :6060":                        "must be a loopback address",
		"--debug-listen 192.0.2.1:6060":               "must be a loopback address",
		"--data-dir=":                                 "--data-dir is empty",
	} {
		_, err := parse(args, nil)
		require.ErrorContains(t, err, want, args)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnAPIKeyIsNeverSentInTheClear(t *testing.T) {
	endpoint, err := Temporal{Address: "t:7233", APIKey: "key"}.Endpoint()
	require.NoError(t, err)
	require.NotNil(t, endpoint.TLS)

	_, err = Temporal{Address: "t:7233", CAFile: os.DevNull}.Endpoint()
	require.ErrorContains(t, err, "is empty", "or the system's roots would be trusted in its place")
}

func TestEveryFlagIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/operations.md")
	require.NoError(t, err)
	_, set := bound()
	set.VisitAll(func(flag *pflag.Flag) {
		require.True(t, strings.Contains(string(manual), "`--"+flag.Name+"`"), "--%s is not in docs/operations.md", flag.Name)
	})
}
