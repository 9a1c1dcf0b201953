package job

import (
	"context"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// jobContext gathers what a job's references stand for. It sets the plan's problem if the job may not have what it asks for.
func (a *Activities) jobContext(ctx context.Context, p *plan) (job spec.JobContext, err error) {
	job = spec.JobContext{FleetEnv: p.fleet.Env, NodeIPs: p.addresses(), Rank: p.order.Rank}
	if len(p.config.Inputs) > 0 {
		if err := a.Store.HandOutInputs(ctx, p.run); refusal.KindOf(err) != 0 {
			p.problem = err
			return job, nil
		} else if err != nil {
			return job, err
		}
	}
	if names := (spec.Run{Env: p.fleet.Env}).SecretNames(); len(names) > 0 {
		if p.instance().Project == p.run.Project { // a guest gets no secret of the fleet's owner, and the fleet none of the guest's
			if job.Secrets, err = a.Store.Secrets(ctx, p.run.Project); err != nil {
				return job, err
			}
		}
		p.hideSecrets(job.Secrets, names)
		job.FleetEnv, p.problem = launch.SettleFleetEnv(p.config, job)
	}
	job.Secrets, err = a.Store.HandOutSecrets(ctx, p.run, p.config)
	p.hideSecrets(job.Secrets, p.config.SecretNames())
	return job, err
}

func (p *plan) hideSecrets(secrets map[string]string, names []string) {
	for _, name := range names {
		p.hide(secrets[name])
	}
}
