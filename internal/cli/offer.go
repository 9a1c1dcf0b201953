package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func noOffers(state api.OfferState) string {
	if state == api.OffersEmpty || state == "" {
		return "No offer matches. Widen the filters; spot machines are listed only with --spot or --spot-auto."
	}
	return state.Explanation()
}

type offerOptions struct {
	file      string
	asJSON    bool
	maxOffers int
	groupBy   offerGrouping
	overrides overrides
}

func (a *app) offerCommand() *cobra.Command {
	o := offerOptions{maxOffers: 50}
	cmd := a.remote("offer", "List machines that could be rented, in the order they would be tried", func(ctx context.Context, c *client.Client, _ []string) error {
		plan, err := a.fetchOffers(ctx, c, &o)
		if err != nil {
			return err
		}
		p := a.newPage()
		switch {
		case o.asJSON && o.groupBy != nil:
			return printJSON(a, api.List[offerGroup]{Items: o.groupBy.apply(plan.Offers)})
		case o.asJSON:
			return printJSON(a, plan)
		case len(plan.Offers) == 0:
			p.notef("%s", noOffers(plan.OfferState))
		case o.groupBy != nil:
			drawOfferGroups(p, o.groupBy.apply(plan.Offers))
		default:
			drawOffers(p, plan)
		}
		return a.show(p)
	})
	cmd.Aliases = []string{"offers"}
	cmd.Example = "  berth offer --gpu H100:8 --spot-auto\n  berth offer --gpu 24GB.. --offer-order price --min-download-mbps 500\n  berth offer --group-by gpu,backend"
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "start from the needs of the run in this `FILE`")
	o.overrides.register(cmd, offerFlags)
	o.overrides.registerProfile(cmd)
	cmd.Flags().Var(funcValue{kind: "FIELDS", set: o.groupBy.set}, "group-by", "sum up all offers by any of gpu, backend, region and count")
	countFlag(cmd, &o.maxOffers, 1, "max-offers", "", "how many offers to show")
	jsonFlag(cmd, &o.asJSON)
	return cmd
}

func (a *app) fetchOffers(ctx context.Context, c *client.Client, o *offerOptions) (plan api.Plan, err error) {
	src := source{dir: ".", text: []byte(anyTask)}
	if o.file != "" {
		if src, err = a.readSource(ctx, o.file); err != nil {
			return plan, err
		}
	}
	configs, err := a.configure(src, &o.overrides)
	if err != nil {
		return plan, err
	}
	if len(configs) > 1 {
		return plan, fmt.Errorf("%s is a pipeline; see each run's offers with `berth apply --dry-run --max-offers 50 -f %[1]s`", src.name)
	}
	config := configs[0]
	switch {
	case config.Fleet != nil:
		return plan, fmt.Errorf("%s is a fleet; see its offers with `berth apply --dry-run --max-offers 50 -f %[1]s`", src.name)
	case config.Run == nil:
		return plan, fmt.Errorf("%s is a %s, which has no offers", src.name, config.Type())
	}
	// These have no say in the offers, and the server would want them resolved.
	config.Run.Env, config.Run.Files, config.Run.Repos, config.Run.RegistryAuth, config.Run.Probes = nil, nil, nil, nil, nil
	most := o.maxOffers
	if o.groupBy != nil {
		most = maxGrouped
	}
	if plan, err = c.Offers(ctx, config, most); err != nil {
		return plan, err
	}
	for _, warning := range plan.Warnings {
		a.warn(warning)
	}
	if o.groupBy != nil && len(plan.Offers) < plan.TotalOffers {
		a.warn(fmt.Sprintf("only the first %d of %d offers are grouped; narrow the filters", len(plan.Offers), plan.TotalOffers))
	}
	return plan, nil
}

// drawOffers keeps the server's order, which is the one in which offers are tried.
func drawOffers(p *page, plan api.Plan) {
	t := newTable("#", "BACKEND", "REGION", "TYPE", "GPU", "CPU", "MEMORY", "PRICE", "START", "RELIABILITY", "DOWNLOAD", "CUDA", "NOTE")
	for i, offer := range plan.Offers {
		start, reliability, download := "", "", ""
		if offer.UsualStartSeconds != nil {
			start = spec.Duration(time.Duration(*offer.UsualStartSeconds) * time.Second).String()
		}
		if offer.Reliability != nil {
			reliability = fmt.Sprintf("%.1f%%", 100**offer.Reliability)
		}
		if offer.DownloadMbps != nil {
			download = fmt.Sprintf("%.0fMbps", *offer.DownloadMbps)
		}
		t.add(strconv.Itoa(i+1), offer.Backend, offer.Region, offer.InstanceType, gpus(offer.GPUName, offer.GPUMemoryGB, offer.GPUCount),
			countIfAny(offer.CPUs), gigabytes(offer.MemoryGB), price(offer.Price), start, reliability, download, offer.CUDA,
			joinNonEmpty(", ", onlyIf(offer.Spot, "spot"), onlyIf(!offer.Available, "unavailable")))
	}
	p.table(t)
	if len(plan.Offers) >= plan.TotalOffers {
		return
	}
	p.linef("Shown %d of %d offers; --max-offers shows more.", len(plan.Offers), plan.TotalOffers)
	if hidden := plan.Cheapest; hidden != nil {
		p.linef("The cheapest is not among them: %s an hour for %s. --offer-order price puts it first.", price(hidden.Price),
			plain(joinNonEmpty(" ", gpus(hidden.GPUName, hidden.GPUMemoryGB, hidden.GPUCount), "("+joinNonEmpty(", ", hidden.Backend, hidden.Region, hidden.InstanceType)+")")))
	}
}
