package rest

import (
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

func getPolicy(c *call, p *app.Project) error {
	return reply[api.Policy](c, http.StatusOK)(p.Policy(c.ctx))
}

func applyPolicy(c *call, p *app.Project) error {
	config, _, err := c.config()
	if err != nil {
		return err
	}
	return c.located(reply[api.Policy](c, http.StatusOK)(p.ApplyPolicy(c.ctx, config)))
}

func listBudgets(c *call, p *app.Project) error {
	budgets, err := p.Budgets(c.ctx)
	return replyList(c, budgets, err)
}

func getShare(c *call, p *app.Project) error {
	return reply[api.Share](c, http.StatusOK)(p.Share(c.ctx))
}

func listPools(c *call) error {
	pools, err := c.caller.Pools(c.ctx)
	return replyList(c, pools, err)
}

func applyPool(c *call) error {
	config, _, err := c.config()
	if err != nil {
		return err
	}
	return c.located(reply[api.Pool](c, http.StatusOK)(c.caller.ApplyPool(c.ctx, config)))
}

func deletePool(c *call) error {
	return reply[api.Pool](c, http.StatusOK)(c.caller.DeletePool(c.ctx, c.path("pool")))
}
