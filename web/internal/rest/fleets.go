package rest

import (
	"net/http"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

func applyFleet(c *call, p *app.Project) error {
	config, _, err := c.config()
	if err != nil {
		return err
	}
	return reply[api.Fleet](c, http.StatusAccepted)(p.ApplyFleet(c.ctx, config))
}

func listFleets(c *call, p *app.Project) error {
	return watch(c, p, projectChanges(p), func() (api.List[api.Fleet], error) { return list(p.Fleets(c.ctx)) })
}

func getFleet(c *call, p *app.Project) error {
	return watch(c, p, projectChanges(p), func() (api.Fleet, error) { return p.Fleet(c.ctx, c.path("fleet")) })
}

// deleteFleet is strict about its query, since a parameter that went unread would delete the whole fleet.
func deleteFleet(c *call, p *app.Project) error {
	var instances []int
	for _, text := range c.QueryParams()["instance"] {
		number, err := parseInt(text)
		if err != nil {
			return refusal.New(refusal.Invalid, "instance must be an instance's number, not %.64q", text)
		}
		instances = append(instances, number)
	}
	if len(instances) == 0 && c.QueryString() != "" || c.Request().ContentLength > 0 {
		return refusal.New(refusal.Invalid, "this route takes no body, and no parameter but instance=NUMBER")
	}
	return c.empty(http.StatusAccepted, p.DeleteFleet(c.ctx, c.path("fleet"), instances))
}

func drainFleet(c *call, p *app.Project) error {
	request, err := decode[api.InstanceRequest](c)
	if err != nil {
		return err
	}
	return c.empty(http.StatusAccepted, p.Drain(c.ctx, c.path("fleet"), request))
}

func undrainFleet(c *call, p *app.Project) error {
	request, err := decode[api.InstanceRequest](c)
	if err != nil {
		return err
	}
	return c.empty(http.StatusAccepted, p.Undrain(c.ctx, c.path("fleet"), request))
}

func acceptInstance(c *call, p *app.Project) error {
	request, err := decode[api.InstanceRequest](c)
	if err != nil {
		return err
	}
	return c.empty(http.StatusAccepted, p.Accept(c.ctx, c.path("fleet"), request.Instance))
}

func trustFleet(c *call, p *app.Project) error {
	request, err := decode[api.InstanceRequest](c)
	if err != nil {
		return err
	}
	return c.empty(http.StatusAccepted, p.Trust(c.ctx, c.path("fleet"), request.Instance))
}

func getTimeline(c *call, p *app.Project) error {
	period := c.period()
	if c.bad != nil {
		return c.bad
	}
	return reply[api.Timeline](c, http.StatusOK)(p.Timeline(c.ctx, c.QueryParam("fleet"), period))
}

func getCost(c *call, p *app.Project) error {
	period, format := c.period(), c.choice("format", "json", "csv")
	if c.bad != nil {
		return c.bad
	}
	cost, err := p.Cost(c.ctx, api.CostGroup(c.QueryParam("by")), period)
	if err != nil || format != "csv" {
		return reply[api.Cost](c, http.StatusOK)(cost, err)
	}
	by := strings.Replace(string(cost.By), ":", "-", 1) // not every system allows a colon in a file's name
	return app.WriteCostCSV(c.attachment(p.Name()+"-cost-by-"+by+".csv", csvType), cost)
}

func listStrays(c *call, p *app.Project) error {
	strays, err := p.Strays(c.ctx)
	return replyList(c, strays, err)
}
