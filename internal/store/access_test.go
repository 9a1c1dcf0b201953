package store_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func createUser(t *testing.T, s *store.Store, name string, admin bool) store.NewToken {
	t.Helper()
	token := store.MintToken(name, store.TokenAPI, "first", 0)
	require.NoError(t, s.CreateUser(t.Context(), "admin", store.User{Name: name, Admin: admin, CreatedAt: store.Now()}, token))
	return token
}

func tokenWorks(t *testing.T, s *store.Store, text string) bool {
	t.Helper()
	_, err := s.Authenticate(t.Context(), text)
	if err != nil {
		require.Equal(t, refusal.Unauthenticated, refusal.KindOf(err), err)
	}
	return err == nil
}

func TestATokenCarriesItsUsersRolesAndIsNotStored(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, ctx := database.Open(t), t.Context()
		token := createUser(t, s, "guest", false)
		require.NoError(t, s.EnsureProject(ctx, "other"))
		require.NoError(t, s.SetMember(ctx, "admin", "main", store.Member{User: "guest", Role: api.RoleAdmin}))
		require.NoError(t, s.SetMember(ctx, "admin", "main", store.Member{User: "guest", Role: api.RoleUser}))
		require.NoError(t, s.SetMember(ctx, "admin", "other", store.Member{User: "guest", Role: api.RoleViewer}))

		bearer, err := s.Authenticate(ctx, token.Text)
		require.NoError(t, err)
		assert.Equal(t, store.Bearer{Token: token.Token, Roles: map[string]api.Role{"main": api.RoleUser, "other": api.RoleViewer}}, bearer)

		var hash string
		require.NoError(t, database.SQL(t).Get(&hash, `SELECT hash FROM tokens`))
		assert.NotContains(t, hash, token.Text)
		assert.False(t, tokenWorks(t, s, hash), "a copy of the table signs nobody in")

		// Whoever is given the name next starts with nothing.
		require.NoError(t, s.DeleteUser(ctx, "admin", "guest"))
		bearer, err = s.Authenticate(ctx, createUser(t, s, "guest", false).Text)
		require.NoError(t, err)
		assert.Empty(t, bearer.Roles)
		assert.False(t, tokenWorks(t, s, token.Text))
	})
}

func TestASessionExpiresByItselfOrWithItsToken(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, db := database.Open(t), database.SQL(t)
		token := createUser(t, s, "guest", false)
		first, second := token.Derive(store.TokenSession, time.Hour), token.Derive(store.TokenSession, time.Hour)
		require.NoError(t, s.CreateToken(t.Context(), "guest", first))
		require.NoError(t, s.CreateToken(t.Context(), "guest", second))
		expire := db.Rebind(`UPDATE tokens SET expires_at = 1 WHERE id = ?`)

		db.MustExec(expire, first.ID)
		assert.False(t, tokenWorks(t, s, first.Text))
		assert.True(t, tokenWorks(t, s, second.Text))
		db.MustExec(expire, token.ID)
		assert.False(t, tokenWorks(t, s, second.Text))
		assert.False(t, tokenWorks(t, s, token.Text))

		require.NoError(t, s.CreateToken(t.Context(), "admin", store.MintToken("guest", store.TokenAPI, "", 0)))
		var kept int
		require.NoError(t, db.Get(&kept, `SELECT COUNT(*) FROM tokens`))
		assert.Equal(t, 1, kept)
	})
}

// countSuccesses runs n attempts at once.
func countSuccesses(n int, attempt func(i int) bool) int {
	var group sync.WaitGroup
	var successes atomic.Int32
	for i := range n {
		group.Go(func() {
			if attempt(i) {
				successes.Add(1)
			}
		})
	}
	group.Wait()
	return int(successes.Load())
}

func TestALinkIsSpentOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		link := createUser(t, s, "guest", false).Derive(store.TokenLink, store.LinkLifetime)
		require.NoError(t, s.CreateToken(t.Context(), "guest", link))
		assert.Equal(t, 1, countSuccesses(8, func(int) bool {
			spent, err := s.SpendToken(t.Context(), link.ID)
			return assert.NoError(t, err) && spent
		}))
	})
}

func TestTwoAdminsCannotRemoveEachOther(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		names := []string{"admin-1", "admin-2"}
		for _, name := range names {
			createUser(t, s, name, true)
		}
		assert.Equal(t, 1, countSuccesses(2, func(i int) bool { return s.DeleteUser(t.Context(), names[1-i], names[i]) == nil }))
	})
}

func TestAFormerAdminsRunsAreHeldToTheLimits(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		createUser(t, s, "admin-1", true)
		createUser(t, s, "admin-2", true)
		for _, admin := range []bool{true, false} {
			_, err := s.SetAdmin(t.Context(), "admin-1", "admin-2", admin)
			require.NoError(t, err)
			rules, err := s.ProjectRules(t.Context(), storetest.Project)
			require.NoError(t, err)
			require.Equal(t, admin, rules.LimitsChangedAt == 0)
		}
	})
}

func TestARemovedAdminsRunsAreHeldToTheLimits(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ctx := t.Context()
		createUser(t, s, "admin-1", true)
		createUser(t, s, "admin-2", true)
		createUser(t, s, "lead", false)
		require.NoError(t, s.SetMember(ctx, "admin-1", storetest.Project, store.Member{User: "lead", Role: api.RoleAdmin}))
		takeChange := func() bool {
			rules, err := s.ProjectRules(ctx, storetest.Project)
			require.NoError(t, err)
			require.NoError(t, s.LimitsEnforced(ctx, rules))
			return rules.LimitsChangedAt != 0
		}
		takeChange()
		require.NoError(t, s.RemoveMember(ctx, "admin-1", storetest.Project, "lead"))
		require.True(t, takeChange(), "a project's admin was removed")
		require.NoError(t, s.DeleteUser(ctx, "admin-1", "admin-2"))
		require.True(t, takeChange(), "a server admin was deleted")
	})
}

func TestEnsureAdmin(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ctx, first, second := t.Context(), store.GenerateToken(), store.GenerateToken()
		assert.Equal(t, 4, countSuccesses(4, func(int) bool { return assert.NoError(t, s.EnsureAdmin(ctx, first)) }))
		bearer, err := s.Authenticate(ctx, first)
		require.NoError(t, err)
		assert.True(t, bearer.Admin)
		session := bearer.Derive(store.TokenSession, time.Hour)
		require.NoError(t, s.CreateToken(ctx, "admin", session))

		require.NoError(t, s.EnsureAdmin(ctx, first))
		assert.True(t, tokenWorks(t, s, session.Text), "a restart signs nobody out")

		assert.ErrorContains(t, s.EnsureAdmin(ctx, "short"), "at least 16")
		assert.ErrorContains(t, s.EnsureAdmin(ctx, createUser(t, s, "guest", false).Text), "guest")
		assert.True(t, tokenWorks(t, s, first), "a refused token replaces nothing")

		require.NoError(t, s.EnsureAdmin(ctx, second))
		assert.True(t, tokenWorks(t, s, second))
		assert.False(t, tokenWorks(t, s, first))
		assert.False(t, tokenWorks(t, s, session.Text))
	})
}

func TestAProjectThatIsMadeAgainInheritsNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ctx, project := t.Context(), store.Project{Name: "typo", CreatedAt: store.Now()}
		createUser(t, s, "guest", false)
		require.NoError(t, s.CreateProject(ctx, "admin", project))
		require.NoError(t, s.SetMember(ctx, "admin", "typo", store.Member{User: "guest", Role: api.RoleUser}))
		_, err := s.SetSecret(ctx, "admin", "typo", "KEY", "value")
		require.NoError(t, err)

		require.NoError(t, s.DeleteProject(ctx, "admin", "typo"))
		require.NoError(t, s.CreateProject(ctx, "admin", project))
		members, err := s.Members(ctx, "typo")
		require.NoError(t, err)
		secrets, err := s.Secrets(ctx, "typo")
		require.NoError(t, err)
		assert.Empty(t, members)
		assert.Empty(t, secrets)
	})
}

func TestTheAuditTrailMergesSubmissionsAtEveryPageSize(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		for _, target := range []string{"a", "run-b", "run-c", "d", "e", "run-f"} {
			if len(target) == 1 {
				require.NoError(t, s.Audit(t.Context(), store.AuditEntry{Project: "main", User: "admin", Action: "fleet.apply", Target: target}))
			} else {
				database.Seed(t, storetest.Rows{Runs: []store.Run{{Name: target, Deleted: target == "run-c"}}})
			}
		}
		require.NoError(t, s.Audit(t.Context(), store.AuditEntry{Project: "other", User: "admin", Target: "elsewhere"}))
		for limit := 1; limit <= 7; limit++ {
			var targets []string
			for at := new(store.AuditPosition); at != nil; {
				page, next, err := s.AuditTrail(t.Context(), store.AuditFilter{Project: "main", Before: *at, Limit: limit})
				require.NoError(t, err)
				require.NotEmpty(t, page)
				for _, entry := range page {
					targets = append(targets, entry.Target)
				}
				at = next
			}
			assert.Equal(t, []string{"run-f", "e", "d", "run-c", "run-b", "a"}, targets, "pages of %d", limit)
		}
	})
}

func TestSecretsAreSealedToTheirRow(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, db, ctx := database.Open(t), database.SQL(t), t.Context()
		want := map[string]string{"A": "line one\n'two' $HOME \"é\"", "B": "another-value"}
		for name, value := range want {
			for _, text := range []string{"replaced", value} {
				_, err := s.SetSecret(ctx, "admin", "main", name, text)
				require.NoError(t, err)
			}
		}
		got, err := s.Secrets(ctx, "main")
		require.NoError(t, err)
		assert.Equal(t, want, got)

		var sealed []byte
		require.NoError(t, db.Get(&sealed, `SELECT sealed_value FROM secrets WHERE name = 'B'`))
		assert.NotContains(t, string(sealed), want["B"])
		db.MustExec(db.Rebind(`UPDATE secrets SET sealed_value = ? WHERE name = 'A'`), sealed)
		_, err = s.Secrets(ctx, "main")
		assert.ErrorIs(t, err, store.ErrWrongKey)
	})
}
