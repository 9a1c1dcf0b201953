package console

import (
	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

const maxCostLines = 100

var costPeriods = []period{{"24h", day}, {"7d", 7 * day}, {"30d", 30 * day}, {"90d", 90 * day}, {"1y", 365 * day}}

type costsPage struct {
	*frame
	api.Cost
	Periods, Groups []tab
	LeftOut         int
	CSVLink         string
}

// Share is a line's part of all GPU-hours that were used.
func (p costsPage) Share(line api.CostLine) float64 {
	if p.Used.GPUHours == 0 {
		return 0
	}
	return line.Used.GPUHours / p.Used.GPUHours
}

func readCost(v *visit) (api.Cost, []tab, error) {
	chosen, tabs, err := v.choosePeriod(costPeriods, "30d")
	if err != nil {
		return api.Cost{}, nil, err
	}
	cost, err := v.project.Cost(v.ctx, api.CostGroup(v.Query.Get("by")), chosen)
	return cost, tabs, err
}

func showCosts(v *visit) error {
	cost, periods, err := readCost(v)
	if err != nil {
		return err
	}
	page := costsPage{frame: v.page("Costs", "/costs", "slow", "1"), Cost: cost, Periods: periods, CSVLink: address("/costs.csv", v.Query)}
	page.Items = cost.Items[:min(len(cost.Items), maxCostLines)]
	page.LeftOut = len(cost.Items) - len(page.Items)
	for _, by := range []api.CostGroup{api.CostByRun, api.CostByUser, api.CostByFleet} {
		page.Groups = append(page.Groups, v.tab("By "+string(by), "by", string(by), string(cost.By)))
	}
	return render(v.c, "costs", page)
}

func sendCosts(v *visit) error {
	cost, _, err := readCost(v)
	if err != nil {
		return err
	}
	header := v.c.Response().Header()
	header.Set(echo.HeaderContentType, "text/csv; charset=utf-8")
	header.Set(echo.HeaderContentDisposition, `attachment; filename="`+v.Project.Name+"-costs-by-"+string(cost.By)+`.csv"`)
	return app.WriteCostCSV(v.c.Response(), cost)
}
