package install

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// runReadmeExample runs the README's command twice with the default data folder, as a newcomer might.
func runReadmeExample(t *testing.T, r *berthtest.Rig, binaries berthtest.Binaries, example string) {
	t.Helper()
	for round := 1; round <= 2; round++ {
		server := r.Spawn(fmt.Sprint("readme-", round), r.Command(binaries.Berthd(), "--listen", r.Address, "--apply", example))
		r.Until("the end of --apply", func() bool { return server.Exited() || strings.Contains(server.Log(), "Berth is serving") })
		require.Contains(t, server.Log(), "Hello from Berth!")
		require.NotRegexp(t, "level=(WARN|ERROR)", server.Log())

		link := berthtest.SignInLink.FindString(server.Log())
		require.Less(t, r.User("").Send(http.MethodGet, strings.TrimPrefix(link, r.URL), nil).Status, 400, link)

		var runs api.Page[api.Run] // berth finds the server and its token by itself
		require.NoError(t, json.Unmarshal([]byte(r.Output(r.Command(binaries.Berth(), "ps", "--all", "--json"))), &runs))
		require.Len(t, runs.Items, round)
		require.Equal(t, api.RunDone, runs.Items[0].Status)

		server.Signal(os.Interrupt)
		code, err := server.Wait()
		require.NoError(t, err)
		require.Zero(t, code)
	}
}

func TestTheReadmeCommandWorksTwice(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{})
	if r.Options.DatabaseURL != "" {
		r.Options.Env = []string{"BERTH_DATABASE_URL=" + r.Options.DatabaseURL}
	}
	runReadmeExample(t, r, r.Binaries, berthtest.SourcePath(t, "examples/hello.yml"))
	info, err := os.Stat(r.Path(".berth"))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), info.Mode().Perm())
}
