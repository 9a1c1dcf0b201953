package console

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/spec"
)

const (
	noPolicy = "type: policy\n"
	// policyHints follow a policy that has no rule yet.
	policyHints = `# fair_share: true
# max_priority: 50
# max_duration: 7d
# max_waiting_per_user: 2000
# defaults: {max_duration: 24h}
# budgets:
#   - {period: month, dollars: 5000}
`
)

type sharingPage struct {
	*frame
	// Share is nil if the broker could not be asked, and Absent then says why.
	Share  *api.Share
	Absent string
	// InForce is empty if the policy has no rule.
	InForce  string
	Warnings []string
	Editor   editor
}

// standings is a table of users or of projects. Fair means that its order is the one in which they are served.
type standings struct {
	Noun, Own    string
	Rows         []api.Standing
	Fair, Quotas bool
}

// Users is the table of the project's users.
func (p sharingPage) Users() standings {
	return standings{Noun: "User", Own: p.Me.User, Rows: p.Share.Users, Fair: p.Share.HalfLifeSeconds > 0}
}

// Projects is the table of the pool's projects.
func (p sharingPage) Projects() standings {
	return standings{Noun: "Project", Own: p.Project.Name, Rows: p.Share.Projects, Fair: true, Quotas: true}
}

// HalfLife is that of the users' GPU time.
func (p sharingPage) HalfLife() string {
	return phrase.Duration(time.Duration(p.Share.HalfLifeSeconds * float64(time.Second)))
}

// Weighted is a row's GPU time for its weight, as a part of the greatest.
func (s standings) Weighted(row api.Standing) float64 {
	last := s.Rows[len(s.Rows)-1]
	if last.RecentGPUHours == 0 {
		return 0
	}
	return row.RecentGPUHours / row.Weight / (last.RecentGPUHours / last.Weight)
}

// Borrowed is how many GPUs a project has beyond its guarantee.
func (standings) Borrowed(row api.Standing) int {
	if row.Quota == nil {
		return 0
	}
	return max(0, row.GPUs-*row.Quota)
}

func showSharing(v *visit) error {
	policy, err := v.project.Policy(v.ctx)
	if err != nil {
		return err
	}
	text, err := spec.Config{Policy: &policy.Config}.YAML()
	if err != nil {
		return err
	}
	page := sharingPage{frame: v.page("Sharing", "/sharing"), Warnings: policy.Warnings, Editor: v.editor(noPolicy + policyHints)}
	if string(text) != noPolicy {
		page.InForce, page.Editor = string(text), v.editor(string(text))
	}
	ctx, cancel := context.WithTimeout(v.ctx, brokerTimeout)
	defer cancel()
	if share, err := v.project.Share(ctx); err != nil {
		page.Absent = v.explain(err)
	} else {
		page.Share = &share
	}
	return render(v.c, "sharing", page)
}

func applyPolicy(v *visit) error {
	return applyPosted(v, func(config spec.Config) error {
		_, err := v.project.ApplyPolicy(v.ctx, config)
		return err
	})
}
