package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestTheCLILeadsToWhatMatters(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(1, 1)

	t.Run("a failed gang shows the rank that failed", func(t *testing.T) {
		r := r.For(t)
		file := r.Write("gang.yml", `{type: task, name: gang, nodes: 2, retry: {on_events: [error], max_attempts: 2}, commands: [
			'echo "rank $BERTH_NODE_RANK, attempt $BERTH_ATTEMPT"', '[ $BERTH_NODE_RANK = 0 ] || exit 3', 'sleep 600']}`)
		attached := r.TryCLI("apply", "-y", "-f", file)
		require.Equal(t, 3, attached.Code, attached.Stderr)
		require.Contains(t, attached.Stderr, "rank 1, attempt 2")
		require.NotContains(t, attached.Stdout, "rank 1")

		require.Contains(t, r.TryCLI("attach", "--logs", "gang").Stderr, "rank 1, attempt 2")

		logs := r.TryCLI("logs", "gang")
		require.Equal(t, "rank 1, attempt 2\n", logs.Stdout)
		require.Contains(t, logs.Stderr, "job 1, which failed")
		require.Equal(t, "rank 1, attempt 1\n", r.CLI("logs", "gang", "--attempt", "1"))
		require.NotContains(t, r.CLI("logs", "gang", "--job", "0"), "rank 1")
	})

	t.Run("runs are listed by tag", func(t *testing.T) {
		r := r.For(t)
		r.Submit(berthtest.Task("seeing", "true").Queued().With("tags", []string{"team=vision", "nightly"}))
		r.Submit(berthtest.Task("hearing", "true").Queued().With("tags", []string{"team=speech", "nightly"}))
		require.Regexp(t, `(?s)hearing.*seeing`, r.CLI("ps", "-a", "--tag", "nightly"))
		listed := r.CLI("ps", "-a", "--tag", "nightly", "--tag", "team=vision")
		require.Contains(t, listed, "seeing")
		require.NotContains(t, listed, "hearing")
		require.Contains(t, r.TryCLI("ps", "--tag", "a b").Stderr, "cannot be a tag's name")
	})

	t.Run("an eviction names the runs that it fails, and has a mark", func(t *testing.T) {
		r := r.For(t)
		// The first attempt fails, since one that succeeded before the stop reached it would rightly be done.
		stubborn := []string{"trap '' INT TERM", r.Stamp(berthtest.Started, "evicted"), r.Gate("evicted"), "[ $BERTH_ATTEMPT != 1 ]"}
		r.Submit(berthtest.Task("fragile", stubborn...).GPUs(1).With("retry", berthtest.Config{"on_events": []string{"no-capacity"}}))
		r.Submit(berthtest.Task("sturdy", stubborn...).GPUs(1).With("retry", "always"))
		r.AwaitStarts("evicted", 2)
		told := r.TryCLI("fleet", "drain", "lab", "--evict").Stderr
		require.Contains(t, told, "fragile")
		require.NotContains(t, told, "sturdy")
		require.Contains(t, r.CLI("fleet"), "(evicting)")
		r.Reach("fragile", api.RunTerminating)
		r.Release("evicted")
		r.Reach("fragile", api.RunFailed)
		r.Until("the mark to go", func() bool {
			instances := berthtest.Get[api.Fleet](r, "fleets/lab").Instances
			return !instances[0].Evicting && !instances[1].Evicting
		})
	})

	t.Run("adding a member again keeps their role", func(t *testing.T) {
		r := r.For(t)
		r.AddMember("lead", api.RoleAdmin)
		require.Contains(t, r.CLI("project", "member", "add", "lead"), "already has the role admin")
		require.Contains(t, r.CLI("project", "member", "add", "lead", "--role", "user"), "lead has the role user")
	})

	t.Run("tokens are named, and their limits are told", func(t *testing.T) {
		r := r.For(t)
		member := r.AddMember("user-1", api.RoleUser)
		var brief api.Token
		member.API(http.MethodPost, "/api/v1/users/user-1/tokens", api.TokenRequest{Name: "brief", ExpiresIn: 3600}, &brief)
		require.Contains(t, r.User(brief.Token).TryCLI("user", "token", "create", "lasting").Stderr, "as the token that made it does")
		tokens := berthtest.Get[api.List[api.Token]](r, "/api/v1/users/user-1/tokens").Items
		for i, token := range tokens {
			warned := r.TryCLI("user", "token", "revoke", "-y", "--user", "user-1", token.ID).Stderr
			if i < len(tokens)-1 {
				require.Empty(t, warned)
			} else {
				require.Contains(t, warned, "last token")
			}
		}
		for _, entry := range berthtest.Get[api.Page[api.AuditEntry]](r, "/api/v1/audit").Items[1:5] {
			require.Regexp(t, `^(first|brief|lasting) \([0-9a-f]+\)$`, entry.Detail, entry.Action)
		}
	})
}
