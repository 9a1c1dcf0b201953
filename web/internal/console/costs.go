package console

import (
	"cmp"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

const (
	maxCostLines = 100
	// byTag is the value of the parameter by that takes its key from the parameter tag.
	byTag = "tag"
	// monthInQuery is how the parameter period names a month of the calendar.
	monthInQuery = "2006-01"
)

var costPeriods = []period{{"24h", day}, {"7d", 7 * day}, {"30d", 30 * day}, {"90d", 90 * day}, {"1y", 365 * day}}

type costsPage struct {
	*frame
	api.Cost
	Periods, Groups []tab
	LeftOut         int
	CSVLink         string
	// ByTag shows the control for a tag's name. Until that is a good one, Prompt stands in place of the lines.
	ByTag   bool
	Prompt  string
	Budgets []budgetView
}

// Share is a line's part of all GPU-hours that were used.
func (p costsPage) Share(line api.CostLine) float64 {
	if p.Used.GPUHours == 0 {
		return 0
	}
	return line.Used.GPUHours / p.Used.GPUHours
}

// Utilisation is empty where nothing was measured.
func (costsPage) Utilisation(busy api.Busy) string {
	if percent, known := busy.Percent(); known {
		return english.Sprintf("%.0f%%", percent)
	}
	return ""
}

// costPeriod adds the months of the calendar, in UTC, to the periods that end now. The last two have tabs, and so does an earlier one that is shown.
func costPeriod(v *visit) (app.Period, []tab, error) {
	name := v.Query.Get("period")
	chosen, tabs, err := v.choosePeriod(costPeriods, "30d")
	now := time.Now().UTC()
	lastMonth := now.AddDate(0, 0, -now.Day())
	if first, notMonth := time.Parse(monthInQuery, name); notMonth == nil {
		chosen, err = app.Period{From: first, To: first.AddDate(0, 1, 0)}, nil
		if chosen.To.Before(lastMonth) {
			tabs = append(tabs, v.tab(first.Format("Jan 2006"), "period", name, name))
		}
	}
	for _, month := range []time.Time{lastMonth, now} {
		tabs = append(tabs, v.tab(month.Format("Jan"), "period", month.Format(monthInQuery), name))
	}
	return chosen, tabs, err
}

func costGroup(v *visit) api.CostGroup {
	if by := v.Query.Get("by"); by != byTag {
		return api.CostGroup(by)
	}
	return api.CostGroup(byTag + ":" + strings.TrimSpace(v.Query.Get("tag")))
}

func showCosts(v *visit) error {
	chosen, periods, err := costPeriod(v)
	if err != nil {
		return err
	}
	by := cmp.Or(v.Query.Get("by"), string(api.CostByRun))
	page := costsPage{frame: v.page("Costs", "/costs", "slow", "1"), Periods: periods, CSVLink: address("/costs.csv", v.Query), ByTag: by == byTag}
	page.Cost, err = v.project.Cost(v.ctx, costGroup(v), chosen)
	if page.ByTag && refusal.KindOf(err) == refusal.Invalid { // the totals need no tag
		if page.Prompt = v.explain(err); v.Query.Get("tag") == "" {
			page.Prompt = "Give a tag's name, to have a line for each of its values."
		}
		page.Cost, err = v.project.Cost(v.ctx, api.CostByFleet, chosen)
	}
	if err != nil {
		return err
	}
	page.LeftOut = max(0, len(page.Items)-maxCostLines)
	page.Items = page.Items[:len(page.Items)-page.LeftOut]
	for _, group := range []api.CostGroup{api.CostByRun, api.CostByUser, api.CostByFleet, byTag, api.CostByProject} {
		if group != api.CostByProject || v.Me.Admin {
			page.Groups = append(page.Groups, v.tab("By "+string(group), "by", string(group), by))
		}
	}
	if page.Budgets, err = readBudgets(v); err != nil {
		return err
	}
	return render(v.c, "costs", page)
}

func sendCosts(v *visit) error {
	chosen, _, err := costPeriod(v)
	if err != nil {
		return err
	}
	cost, err := v.project.Cost(v.ctx, costGroup(v), chosen)
	if err != nil {
		return err
	}
	header := v.c.Response().Header()
	header.Set(echo.HeaderContentType, "text/csv; charset=utf-8")
	header.Set(echo.HeaderContentDisposition, `attachment; filename="`+v.Project.Name+"-costs-by-"+strings.Replace(string(cost.By), ":", "-", 1)+`.csv"`)
	return app.WriteCostCSV(v.c.Response(), cost)
}
