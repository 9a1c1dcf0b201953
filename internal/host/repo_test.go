package host_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// servePrivateRepo serves a repository that has the file f to logins that hold the token, and checks
// during each request that no command line has it.
func servePrivateRepo(t *testing.T, token string) (address, folder string) {
	testkit.Need(t, "git", "git")
	folder = t.TempDir()
	setup := exec.Command("sh", "-ec", `git init -q; echo cloned >f; git add f
		git -c user.name=test -c user.email=test@example.com commit -qm one; git update-server-info`)
	setup.Dir = folder
	require.NoError(t, setup.Run())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		assert.Empty(t, commandLines(token))
		if user, password, _ := request.BasicAuth(); user+":"+password != token+":" && user+":"+password != "me@lab:"+token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(folder)).ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), folder
}

func (r *rig) clone(url string, confined bool) (host.Exit, string) {
	job := r.job(`cat f; echo "$BERTH_GIT_LOGIN"`)
	job.Repo, job.Confined = &host.Repo{URL: url, Hash: "HEAD"}, confined
	return r.run(job)
}

func TestARepoLoginStaysOutOfSight(t *testing.T) {
	t.Parallel()
	token := rand.Text()
	address, _ := servePrivateRepo(t, token)
	r := sshRig(t, sshtest.Config{})
	require.NoError(t, os.WriteFile(filepath.Join(r.server.Home, ".gitconfig"), []byte("[credential]\nhelper = store\n"), 0o600))
	for _, login := range []string{token, "me%40lab:" + token} {
		for _, confined := range []bool{false, true} {
			exit, log := r.clone("http://"+login+"@"+address+"/.git", confined)
			require.Equal(t, "cloned\n\n", log, exit.StartError)
		}
		url := "http://" + login + "@" + address + "/absent"
		exit, log := r.clone(url, false)
		require.Contains(t, exit.StartError, "not found")
		require.NotContains(t, exit.StartError+log, token)
		require.Contains(t, host.Repo{URL: url}.Secrets(), token)
	}
	requireNowhereIn(t, r.server.Home, token)
}

func TestAConfinedCloneHasNothingOfTheHostsLogin(t *testing.T) {
	t.Parallel()
	token := rand.Text()
	address, folder := servePrivateRepo(t, token)
	url, helper := "http://"+address+"/.git", `!echo username=$GIT_TOKEN; echo password=; :`
	for name, c := range map[string]struct {
		url, file, text string
		env             []string
	}{
		"its files":     {url: "file://" + folder},
		"its netrc":     {url: url, file: ".netrc", text: "machine 127.0.0.1 login me@lab password " + token},
		"its settings":  {url: url, file: ".gitconfig", text: "[credential]\nhelper = \"" + helper + "\"\n"},
		"its variables": {url: url, env: []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=" + helper}},
	} {
		r := sshRig(t, sshtest.Config{Env: append(c.env, "GIT_TOKEN="+token)})
		if c.file != "" {
			require.NoError(t, os.WriteFile(filepath.Join(r.server.Home, c.file), []byte(c.text), 0o600))
		}
		_, log := r.clone(c.url, false)
		require.True(t, strings.HasPrefix(log, "cloned"), "%s: %s", name, log)
		exit, _ := r.clone(c.url, true)
		require.Regexp(t, "cannot clone.*(could not read Username|transport 'file' not allowed)", exit.StartError, name)
	}
}
