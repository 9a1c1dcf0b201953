package console

import (
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/wire"
)

type queuePage struct {
	*frame
	api.Queue
	Pager      pager
	BrokerLink string
	// UsersTakeTurns is the project's own fair share, which a pool does not imply.
	UsersTakeTurns bool
	Lends          bool
}

// OverBudget reports whether a spent budget holds back a run on this page.
func (p queuePage) OverBudget() bool {
	return slices.ContainsFunc(p.Items, func(entry api.QueueEntry) bool { return entry.Code == api.WhyCode(planner.CodeBudget) })
}

func showQueue(v *visit) error {
	offset, err := number("cursor", v.Query.Get("cursor"))
	if err != nil {
		return err
	}
	queue, err := v.project.Queue(v.ctx, offset, pageLength)
	if err != nil {
		return err
	}
	policy, err := v.project.Policy(v.ctx)
	if err != nil {
		return err
	}
	lends, err := v.project.Lends(v.ctx)
	if err != nil {
		return err
	}
	broker := v.Project.Name
	if queue.Pool != "" {
		broker = wire.PoolBroker(queue.Pool)
	}
	return render(v.c, "queue", queuePage{
		frame: v.page("Queue", "/queue"), Queue: queue, Pager: v.offsetPager(offset, queue.Total), BrokerLink: v.workflowLink(wire.BrokerID(broker)),
		UsersTakeTurns: policy.Config.FairShare != nil, Lends: lends,
	})
}
