package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserSharesALab(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(4)
	r.API(http.MethodPost, "/api/v1/projects", api.ProjectRequest{Name: "vision"}, nil)
	vision := r.User(r.Token)
	vision.Project = "vision"
	guest := vision.AddMember("user-1", api.RoleUser)
	w := signedInWindow(t, r)

	pool := "type: pool\nname: campus\nfleets: [main/lab]\nprojects:\n  - {name: main, gpus: 3}\n  - {name: vision, gpus: 1, weight: 2}\n"
	w.open("/pools")
	w.fill("#yaml", pool)
	w.follow("#pool .primary")
	w.see("#problems", "shared_login")
	w.lists(".gutter .faulty", "3")
	w.holds("#yaml", pool)
	w.fill("#yaml", pool+"shared_login: true\n")
	w.follow("#pool .primary")
	w.see("#pool-campus", "can read each other's secrets")

	policy := "type: policy\nfair_share: true\nmax_priority: 500\ndefaults: {retry: always}\nbudgets:\n  - {period: month, dollars: 5000}\n  - {period: week, per_user: true, gpu_hours: 5}\n"
	w.open("/sharing?project=vision")
	w.fill("#yaml", policy)
	w.follow("#policy .primary")
	w.lists(".gutter .faulty", "3")
	w.holds("#yaml", policy)
	w.fitsAPhone("policy-refused")
	w.fill("#yaml", strings.Replace(policy, "500", "50", 1))
	w.follow("#policy .primary")
	w.see("#user-standings", "halves every")

	r.Submit(r.HoldTask("theirs").GPUs(2))
	r.Reach("theirs", api.RunRunning)
	for _, name := range []string{"guaranteed", "borrower"} {
		guest.Submit(berthtest.Task(name, r.Gate(name)).GPUs(1).With("tags", berthtest.Config{"team": "robots"}))
		guest.Reach(name, api.RunRunning)
	}
	r.Submit(r.HoldTask("whole").GPUs(4))
	w.open("/fleets?project=vision")
	w.see(".block.foreign", "a run of main")
	w.await(`!document.querySelector("main form")`)
	w.fitsAPhone("shared-fleet")

	member := startChromium(t, r)
	member.open("/signin")
	member.signIn(guest.Token)
	member.open("/runs/new")
	member.fill("#field-name", "next")
	member.fill("#field-resources-gpu", "2")
	member.choose("#field-preemptible", "true")
	member.fill("#field-priority", "80")
	member.see("#plan .is-error", "max_priority")
	member.see("#plan .defaults", "retry:")
	member.fitsAPhone("form-limit")
	member.follow("#submit-run")
	member.see("#failure", "max_priority")
	member.fill("#field-priority", "50")
	member.follow("#submit-run")
	member.see(".why", "the pool guarantees the project 1 GPU")
	require.Contains(t, string(guest.Run("next").Config), `"preemptible":true`)

	for page, texts := range map[string][]string{
		"queue":                 {"a run of main", "the project and the user with the least recent GPU time", "could only borrow"},
		"sharing":               {"1 borrowed", "user-1", "max_priority: 50"},
		"runs/borrower":         {"borrowed GPUs"},
		"timeline":              {"main/lab"},
		"costs?by=tag&tag=team": {"robots", "$5000 a month", "5 GPU-hours a week"},
	} {
		member.open("/" + page)
		for _, text := range texts {
			member.see("main", text)
		}
		member.fitsAPhone("pool-" + strings.FieldsFunc(page, func(c rune) bool { return c == '/' || c == '?' })[0])
	}

	member.open("/secrets")
	member.fill("#secret-personal", "HF_TOKEN")
	member.fill("#value-personal", "a-token-of-my-own")
	member.follow("#set-secret-personal button")
	member.lists("#secrets-personal .name", "HF_TOKEN")
	member.fitsAPhone("personal-secrets")
	member.follow("#secrets-personal .danger")
	member.see("#secrets-personal", "No secrets")

	w.open("/pools")
	w.fitsAPhone("pools")
	w.follow("#pool-campus .danger")
	w.see("#pool-campus", "vision/borrower, vision/guaranteed")
	w.fitsAPhone("pool-leaving")
}
