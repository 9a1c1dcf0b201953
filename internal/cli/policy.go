package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func (a *app) policyCommand() *cobra.Command {
	return view(a, "policy", "Show the project's policy, as a file that apply takes",
		func(ctx context.Context, c *client.Client, _ []string) (api.Policy, error) { return c.Policy(ctx) },
		func(p *page, policy api.Policy) {
			p.linef("%s", yamlOf(spec.Config{Policy: &policy.Config}))
			for _, warning := range policy.Warnings {
				p.notef("warning: %s", warning)
			}
		})
}

func (j *application) applyPolicy(ctx context.Context) error {
	if err := j.confirm(ctx, j.yes, "Put this policy in force, for waiting runs too?"); err != nil {
		return err
	}
	policy, err := j.client.ApplyPolicy(ctx, *j.submission.Config.Policy)
	switch {
	case err != nil:
		return err
	case j.asJSON:
		return printJSON(j.app, policy)
	}
	j.printf("The policy of %s is in force.", j.client.Project())
	return nil
}

func (a *app) deletePolicy(ctx context.Context, c *client.Client, yes bool) error {
	if err := a.confirm(ctx, yes, "Remove every rule of the policy of "+c.Project()+"?"); err != nil {
		return err
	}
	if _, err := c.ApplyPolicy(ctx, spec.Policy{Type: spec.TypePolicy}); err != nil {
		return err
	}
	a.printf("Removed the policy of %s.", c.Project())
	return nil
}
