package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// confidences maps what each value is to the value.
type confidences map[string]string

func (c confidences) absentFrom(t *testing.T, place string, data []byte) {
	t.Helper()
	for what, value := range c {
		require.False(t, bytes.Contains(data, []byte(value)), "%s is in %s", what, place)
		for shift := range 3 { // base64 has three alignments
			encoded := base64.StdEncoding.EncodeToString([]byte(value[shift:]))
			require.False(t, bytes.Contains(data, []byte(encoded[:len(encoded)-4])), "%s is in %s, as base64", what, place)
		}
	}
}

func (c confidences) absentUnder(t *testing.T, dir string) {
	t.Helper()
	files := 0
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			c.absentFrom(t, path, data)
			files++
		}
		return nil
	})
	require.NotZero(t, files, dir)
}

func (c confidences) absentFromProcessList(t *testing.T) {
	t.Helper()
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	require.NoError(t, err)
	for _, path := range commands {
		data, _ := os.ReadFile(path) // the process may have ended
		c.absentFrom(t, path, data)
	}
}

func TestSecretsEnvValuesAndKeysStayOutOfSight(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{Args: []string{"--log-level", "debug"}}), "vault", 1)
	secret, runEnv, fleetEnv := rand.Text(), rand.Text(), rand.Text()
	hidden := confidences{
		"the secret": secret, "the run's env value": runEnv, "the fleet's env value": fleetEnv,
		"the SSH key": strings.Split(f.hosts[0].PrivateKey, "\n")[4],
	}
	require.Zero(t, cliTyped(f.Rig, secret, "secret", "set", "TOKEN").Code)
	f.Apply(f.config().With("env", berthtest.Config{"SITE": fleetEnv}))
	run := f.start(berthtest.Task("keeper", `echo ${#TOKEN} ${#PLAIN} ${#SITE}`, f.Gate("print"),
		`printf 'token %s' "${TOKEN:0:9}"; sleep 0.3; echo "${TOKEN:9}"`,
	).GPUs(1).With("env", berthtest.Config{"TOKEN": "${{ secrets.TOKEN }}", "PLAIN": runEnv}))
	f.awaitOutput("keeper", "26 26 26\n")
	hidden.absentFromProcessList(t)
	hidden.absentUnder(t, f.hosts[0].Home)

	// What the job was given stays masked when the secret changes and another watcher takes over.
	require.Zero(t, cliTyped(f.Rig, "another value", "secret", "set", "TOKEN").Code)
	f.Restart()
	f.Release("print")
	f.Reach("keeper", api.RunDone)
	require.Equal(t, "26 26 26\ntoken "+strings.Repeat("*", len(secret))+"\n", f.Logs("keeper"))

	// A shell that is given a secret without quotes prints it in another form.
	require.Zero(t, cliTyped(f.Rig, " first  line\nsecond line\n", "secret", "set", "LINES").Code)
	f.start(berthtest.Task("unquoted", `echo --key $W`, `echo "$W" | sed -n 2p`).With("env", berthtest.Config{"W": "${{ secrets.LINES }}"}))
	f.Reach("unquoted", api.RunDone)
	require.Regexp(t, `^--key \*{22}\n\*{11}\n$`, f.Logs("unquoted"))
	require.Contains(t, cliTyped(f.Rig, "123", "secret", "set", "PIN").Stderr, "too short to be masked")

	// A server may quote the token of a repo's URL, and git then prints it.
	repoToken := rand.Text()
	hidden["the repo's token"] = repoToken
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, _, ok := request.BasicAuth(); ok {
			http.Error(w, user+" has expired", http.StatusForbidden)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer refuser.Close()
	cloner := f.start(berthtest.Task("cloner", "true").With("repos", []string{"http://" + repoToken + "@" + refuser.Listener.Addr().String() + "/repo"}))
	require.Contains(t, f.Reach("cloner", api.RunFailed).Message, "cannot clone")
	require.Contains(t, f.Logs("cloner"), strings.Repeat("*", len(repoToken))+" has expired")

	for _, path := range []string{"runs", "runs/cloner", "runs/keeper", "runs/keeper/jobs", "events", "fleets", "fleets/vault", "secrets", "secrets/TOKEN", "audit"} {
		reply := f.Send(http.MethodGet, path, nil)
		require.Equal(t, http.StatusOK, reply.Status, path)
		hidden.absentFrom(t, path, reply.Body)
	}
	temporal := f.Temporal()
	for _, id := range []string{run.WorkflowID, cloner.WorkflowID, mainBroker, f.instances()[0].WorkflowID} {
		history, err := readHistory(t, temporal, id, "").Marshal()
		require.NoError(t, err)
		hidden.absentFrom(t, "the history of "+id, history)
	}
	hidden.absentUnder(t, f.DataDir())
	hidden.absentFrom(t, "berthd's log", []byte(f.Server.Log()))
	if url := f.Options.DatabaseURL; url != "" {
		initdb, err := filepath.EvalSymlinks(testkit.Need(t, "initdb", "postgresql"))
		require.NoError(t, err)
		dump := f.Command(filepath.Join(filepath.Dir(initdb), "pg_dump"), url)
		dump.Env = append(dump.Env, "PGOPTIONS=-c bytea_output=escape")
		hidden.absentFrom(t, "the database", []byte(f.Output(dump)))
	}
}

func TestContainersBehindARealHost(t *testing.T) {
	t.Parallel()
	docker := dockertest.Start(t, dockertest.Config{})
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "docked")
	f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{Env: []string{docker.Env}}))
	f.applied()

	t.Run("a task checkpoints, is interrupted and resumes", func(t *testing.T) {
		f := &testFleet{Rig: f.For(t), t: t, name: f.name, hosts: f.hosts}
		secret, volume := rand.Text(), t.TempDir()
		require.Zero(t, cliTyped(f.Rig, secret, "secret", "set", "TOKEN").Code)
		f.Write("code/train.sh", `echo "token of ${#TOKEN}"
if [ -e /checkpoints/step ]; then echo "resumed at $(cat /checkpoints/step) with $TOKEN"; exit; fi
trap 'sleep 0.5; echo 41 >/checkpoints/step; echo saved; exit 0' INT
echo training
while :; do sleep 0.1; done`)
		f.Apply(berthtest.Task("resumes", "sh /code/train.sh").With("image", dockertest.Image).With("files", []string{"code:/code"}).
			With("volumes", []string{volume + ":/checkpoints"}).With("env", []string{"TOKEN=${{ secrets.TOKEN }}"}).With("retry", "no-capacity"), "-d")
		f.awaitOutput("resumes", "training")
		hidden := confidences{"the secret": secret}
		hidden.absentFromProcessList(t)
		hidden.absentUnder(t, f.hosts[0].Home)
		containers, err := docker.Containers()
		require.NoError(t, err)
		inspected, err := docker.Docker("inspect", containers[0])
		require.NoError(t, err)
		hidden.absentFrom(t, "docker inspect", []byte(inspected))

		f.CLI("fleet", "drain", "docked", "--evict")
		f.Reach("resumes", api.RunPending)
		f.CLI("fleet", "undrain", "docked")
		require.Equal(t, 2, f.Reach("resumes", api.RunDone).Attempt)
		require.Equal(t, "token of 26\ntraining\nsaved\n", f.logOf("resumes", "attempt=1"))
		require.Equal(t, "token of 26\nresumed at 41 with "+strings.Repeat("*", 26)+"\n", f.Logs("resumes"))
		containers, err = docker.Containers()
		require.NoError(t, err)
		require.Empty(t, containers)
	})

	t.Run("allow_host_access: false", func(t *testing.T) {
		f := &testFleet{Rig: f.For(t), t: t, name: f.name, hosts: f.hosts}
		locked := f.config().With("allow_host_access", false)
		f.Apply(locked)
		contained := berthtest.Task("", "test -e /.dockerenv").With("image", dockertest.Image)
		for name, config := range map[string]berthtest.Config{
			"direct":     berthtest.Task("", "true"),
			"privileged": contained.With("privileged", true),
			"nested":     berthtest.Task("", "true").With("docker", true),
			"mounted":    contained.With("volumes", []string{t.TempDir() + ":/data"}),
			"cloned":     contained.With("repos", []string{"file://" + t.TempDir()}),
			"bridgeless": contained,
		} {
			f.start(config.With("name", name))
			run := f.Reach(name, api.RunFailed)
			require.Contains(t, run.Message, "allow_host_access", name)
			require.Zero(t, run.Attempt, name)
		}
	})
}

func TestAFleetWithoutHostAccessKeepsAWholeHostJobOffItsNetwork(t *testing.T) {
	t.Parallel()
	if !dockertest.Isolated(t, "BERTH_TEST_BIN="+string(berthtest.Built(t))) {
		return
	}
	docker := dockertest.Start(t, dockertest.Config{Bridge: true})
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "walled")
	f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{Env: []string{docker.Env}}))
	for name, allowed := range map[string]bool{"open": true, "closed": false} {
		f.Apply(f.config().With("blocks", 1).With("default_image", dockertest.Image).With("allow_host_access", allowed))
		f.start(berthtest.Task(name, "test -e /.dockerenv", "cat /proc/net/dev"))
		f.Reach(name, api.RunDone)
		require.Equal(t, allowed, strings.Contains(f.Logs(name), "docker0"), "only the host's network has the bridge itself")
	}
}
