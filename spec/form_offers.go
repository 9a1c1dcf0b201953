package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/quantity"
)

// knownBackends are dstack's and Berth's own. A custom backend may have any other name.
var knownBackends = []string{
	"aws", "lambda", "runpod", "vastai", "custom",
	"amddevcloud", "azure", "cloudrift", "crusoe", "cudo", "datacrunch", "digitalocean", "dstack", "gcp", "hotaisle",
	"jarvislabs", "kubernetes", "local", "nebius", "oci", "remote", "slurm", "ssh", "tensordock", "verda", "vultr",
}

var backendShape = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,62}$`)

var backendName = lineText.then(func(v value, name string) string {
	switch name = strings.ToLower(name); {
	case name == "vast.ai":
		return "vastai"
	case !backendShape.MatchString(name):
		v.invalid("a backend's name", "write it like aws, lambda, runpod or vastai")
	case !slices.Contains(knownBackends, name):
		if near := nearest(name, knownBackends); near != "" {
			v.warn(quote(name)+" matches only a custom backend of that name", "did you mean "+near+"?")
		}
	}
	return name
})

var (
	dollars    = number(0.0001, maxCount, "write dollars an hour, such as 2.50", "$")
	megabits   = number(0, maxCount, "write megabits a second, such as 500", "mbps")
	score      = number(0, 1e9, "write a number, such as 100")
	cuda       = version("12.4")
	spotPolicy = enum("a spot policy", nil, SpotOnly, SpotOnDemand, SpotAuto)
	offerOrder = enum("an order of offers", nil, OrderRecommended, OrderPrice, OrderScore)
	backends   = wordsOf(backendName)
	words      = wordsOf(lineText)
	percentage = number(0, 100, "write a fraction such as 0.98, or 98%", "%")
	fraction   = number(0, 1, "write a fraction such as 0.98, or 98%", "%")
)

var reliability = optional(form[float64]{
	read: func(v value) float64 {
		if strings.Contains(v.Text, "%") {
			// Dividing would turn 99.9% into 0.9990000000000001.
			f, _ := quantity.Number(formatNumber(percentage.read(v)) + "e-2")
			return f
		}
		return fraction.read(v)
	},
	write:  fraction.write,
	schema: fraction.schema,
})

func (s *CloudSelector) keys() []key {
	return []key{
		field("backends", &s.Backends, backends, "The backends to rent from."),
		field("regions", &s.Regions, words, "The regions to rent in."),
		field("availability_zones", &s.AvailabilityZones, words, "The zones to rent in."),
		field("instance_types", &s.InstanceTypes, words, "The instance types to rent."),
		field("spot_policy", &s.SpotPolicy, spotPolicy, "Whether to rent spot machines. The default is on-demand."),
		field("max_price", &s.MaxPrice, dollars, "The most dollars an hour for one machine."),
		field("tags", &s.Tags, tags, "Labels, which rented machines carry too."),
		unsupported("reservation", "reservation (a cloud's capacity reservations)", "remove it, or add the reserved machines as an SSH fleet"),
	}
}

func (p *OfferPolicy) generalKeys() []key {
	return []key{
		field("offer_order", &p.OfferOrder, offerOrder, "How a marketplace's offers are sorted. The default is recommended."),
		field("min_reliability", &p.MinReliability, reliability, "The least reliability of an offer, from 0 to 1. The default is 0.9."),
		field("min_score", &p.MinScore, score, "The least score that the provider gives an offer."),
		field("min_download_mbps", &p.MinDownloadMbps, megabits, "The least download speed of an offer."),
		field("min_cuda", &p.MinCUDA, cuda, "The least CUDA version that an offer's driver supports."),
		field("dependable_reliability", &p.DependableReliability, reliability, "The reliability from which an offer is dependable. The default is 0.98."),
		field("dependable_download_mbps", &p.DependableDownloadMbps, optional(megabits), "The download speed from which an offer is dependable. The default is 500."),
	}
}

var backendOptions = distinct(listOf(object[BackendOptions]{
	name: "backendOptions",
	keys: func(o *BackendOptions) []key {
		return append([]key{field("type", &o.Type, backendName, "The backend that these options are for.")}, o.generalKeys()...)
	},
	check: func(v value, _ *BackendOptions) { v.require("type", "name the backend, such as type: vastai") },
}.form()), func(o BackendOptions) string { return o.Type }, "merge the two entries")

func (p *OfferPolicy) keys() []key {
	return append(p.generalKeys(), field("backend_options", &p.BackendOptions, backendOptions, "The order and filters for single backends."))
}
