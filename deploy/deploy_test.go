// Package deploy checks the deployment files with the programs that read them. None of it starts a container or a unit.
package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/server/settings"
	"github.com/berth-run/berth/internal/testkit"
)

type service struct {
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

func compose(t *testing.T, env []string, files ...string) (services map[string]service, problem string) {
	args := []string{"--env-file", os.DevNull}
	for _, file := range files {
		args = append(args, "-f", filepath.Join("..", file))
	}
	var stderr strings.Builder
	cmd := exec.Command(testkit.Need(t, "docker-compose", "docker-compose 2 or later"), append(args, "config", "--format", "json")...)
	cmd.Env, cmd.Stderr = append(env, "HOME="+t.TempDir(), "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none")), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, stderr.String()
	}
	var project struct{ Services map[string]service }
	require.NoError(t, json.Unmarshal(out, &project))
	return project.Services, ""
}

// readFlags reads an environment as berthd does, and refuses a variable that is not one of its flags.
func readFlags(t *testing.T, env map[string]string) settings.Flags {
	var flags settings.Flags
	set, known := pflag.NewFlagSet("berthd", pflag.ContinueOnError), map[string]bool{}
	flags.BindDataDir(set)
	flags.Bind(set)
	require.NoError(t, settings.ReadEnv(set, func(name string) string {
		known[name] = true
		return env[name]
	}))
	require.NoError(t, flags.Resolve(set))
	for name := range env {
		require.True(t, known[name] || !strings.HasPrefix(name, "BERTH_"), "%s is not a flag", name)
	}
	return flags
}

func TestComposeHasNoDefaultPassword(t *testing.T) {
	_, problem := compose(t, nil, "docker-compose.yml")
	require.Contains(t, problem, "POSTGRES_PASSWORD")

	services, problem := compose(t, []string{"POSTGRES_PASSWORD=p@ss/word"}, "docker-compose.yml")
	require.Empty(t, problem)
	for name, s := range services {
		require.NotEmpty(t, s.Healthcheck.Test, name)
		require.NotEmpty(t, s.Volumes, name)
	}
	require.Empty(t, services["postgres"].Ports)
	require.Equal(t, "127.0.0.1", services["berthd"].Ports[0].HostIP)
	require.Equal(t, "p@ss/word", services["berthd"].Environment["PGPASSWORD"])
	require.Empty(t, readFlags(t, services["berthd"].Environment).Temporal.Address)
}

func TestTheOverrideNamesAnExistingCluster(t *testing.T) {
	files := []string{"docker-compose.yml", "docker-compose.temporal.yml"}
	_, problem := compose(t, []string{"POSTGRES_PASSWORD=x"}, files...)
	require.Contains(t, problem, "BERTH_TEMPORAL_ADDRESS")

	services, problem := compose(t, []string{"POSTGRES_PASSWORD=x", "BERTH_TEMPORAL_ADDRESS=temporal.internal:7233"}, files...)
	require.Empty(t, problem)
	require.Equal(t, settings.Temporal{Address: "temporal.internal:7233", Namespace: "default"}, readFlags(t, services["berthd"].Environment).Temporal)
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTheImageSetsOnlyFlagsThatExist(t *testing.T) {
	env := map[string]string{}
	for _, match := range regexp.MustCompile(`(BERTH_\w+)=(\S+)`).FindAllStringSubmatch(read(t, "Dockerfile"), -1) {
		env[match[1]] = match[2]
	}
	flags := readFlags(t, env)
	require.Equal(t, ":7070", flags.Listen)
	require.Zero(t, flags.LocalBlocks)
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	unit := read(t, "berthd.service")
	require.Contains(t, unit, "\nKillMode=process\n", "or a restart would kill the local fleet's jobs")
	require.NotRegexp(t, `(?m)^(NoNewPrivileges|ProtectKernel|PrivateDevices|Restrict|SystemCall|DynamicUser)`, unit, "or local jobs could not start CUDA after a reboot")
	path := filepath.Join(t.TempDir(), "berthd.service")
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(unit, "/usr/local/bin/berthd", "/bin/true", 1)), 0o600))
	out, err := exec.Command(testkit.Need(t, "systemd-analyze", "systemd"), "verify", "--man=no", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NotContains(t, string(out), "berthd.service")
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool := testkit.Need(t, "promtool", "prometheus")
	for _, args := range [][]string{{"check", "rules", "alerts.yml"}, {"test", "rules", "testdata/alerts_test.yml"}} {
		out, err := exec.Command(promtool, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

func TestAlertsUseMetricsThatExist(t *testing.T) {
	metrics.ProviderError("aws", "Auth")
	metrics.Notification("main", "team")
	metrics.BrokerReplacements("main").Inc()
	metrics.ObserveRequest("/api/v1/users", "200", time.Second)
	families, err := metrics.Gatherer([]metrics.Project{{Name: "main", Fleets: []api.Fleet{{Name: "lab"}}}}).Gather()
	require.NoError(t, err)
	var served []string
	for _, family := range families {
		served = append(served, family.GetName(), family.GetName()+"_count")
	}
	used := regexp.MustCompile(`berth_\w+`).FindAllString(read(t, "alerts.yml"), -1)
	require.NotEmpty(t, used)
	require.Subset(t, served, used)
}
