package console

import (
	"errors"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// offersListed is as many as berth offer shows.
const offersListed = 50

// offerFilters are the page's parameters, with the keys that they set.
var offerFilters = []struct{ parameter, key string }{
	{"gpu", "resources.gpu"}, {"max_price", "max_price"}, {"min_download_mbps", "min_download_mbps"},
	{"min_cuda", "min_cuda"}, {"spot_policy", "spot_policy"}, {"offer_order", "offer_order"},
}

type offersPage struct {
	*frame
	Plan     api.Plan
	Problems []string
}

func showOffers(v *visit) error {
	var overrides []spec.Override
	for _, filter := range offerFilters {
		if value := strings.TrimSpace(v.Query.Get(filter.parameter)); value != "" {
			overrides = append(overrides, spec.Override{Path: filter.key, Value: value})
		}
	}
	for _, backend := range strings.Fields(strings.ReplaceAll(v.Query.Get("backends"), ",", " ")) {
		overrides = append(overrides, spec.Override{Path: "backends", Value: backend})
	}
	page := offersPage{frame: v.page("Offers", "/offers", "slow", "1")}
	config, _, err := spec.Parse("", []byte("{type: task, commands: [':']}"), overrides...)
	if err == nil {
		page.Plan, err = v.project.Offers(v.ctx, config, offersListed)
	}
	// A filter that is half typed is no reason to leave the page.
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		for _, p := range problems {
			page.Problems = append(page.Problems, p.String())
		}
	} else if err != nil {
		page.Problems = []string{v.explain(err)}
	}
	return render(v.c, "offers", page)
}
