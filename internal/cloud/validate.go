package cloud

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-run/berth/spec"
)

var (
	builtIn    = []Type{AWS, Lambda, RunPod, VastAI}
	customName = regexp.MustCompile(`^[a-z][a-z0-9-]{1,40}$`)
	awsRegion  = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)
)

// rule is a mistake that a configuration may have.
type rule struct {
	broken  bool
	message string
}

// Validate reports every mistake in the entry. It makes no request.
func (c Config) Validate() error {
	if c.Type != Custom && !slices.Contains(builtIn, c.Type) {
		return fmt.Errorf("backend type %q is not supported; use aws, lambda, runpod, vastai or custom", c.Type)
	}
	var errs []error
	for _, r := range slices.Concat(c.typeRules(), c.credsRules(), c.offerRules(), c.connectionRules()) {
		if r.broken {
			errs = append(errs, fmt.Errorf("backend %s: %s", c.BackendName(), r.message))
		}
	}
	return errors.Join(errs...)
}

func (c Config) typeRules() []rule {
	custom, images := c.Type == Custom, c.OSImages
	notRegion := func(region string) bool { return !awsRegion.MatchString(region) }
	return []rule{
		{custom && c.TaskQueue == "", "task_queue is required"},
		{custom && !customName.MatchString(c.BackendName()), "name must be 2 to 41 lower-case letters, digits and dashes, starting with a letter"},
		{custom && slices.Contains(builtIn, Type(c.Name)), "name is that of a built-in backend; choose another"},
		{custom && (c.Creds != Creds{} || c.Endpoint != ""), "a custom backend takes no creds or endpoint; its worker holds them"},
		{!custom && (c.TaskQueue != "" || c.Name != ""), "name and task_queue are only for type: custom"},
		{c.CommunityCloud != nil && c.Type != RunPod && c.Type != VastAI, "community_cloud is only for runpod and vastai"},
		{c.Type != AWS && !reflect.ValueOf(c.Settings).IsZero(), "vpc_name, vpc_ids, subnet_ids, public_ips, iam_instance_profile and os_images are only for aws"},
		{c.Type == AWS && slices.ContainsFunc(c.Regions, notRegion), "regions must be AWS's, such as us-east-1"},
		{images.CPU.Name == "" && images.CPU.Owner+images.CPU.User != "", "os_images.cpu needs a name"},
		{images.NVIDIA.Name == "" && images.NVIDIA.Owner+images.NVIDIA.User != "", "os_images.nvidia needs a name"},
	}
}

func (c Config) credsRules() []rule {
	creds := c.Creds
	switch {
	case c.Type == Custom:
		return nil
	case c.Type != AWS:
		onlyKey := creds == Creds{Type: APIKey, APIKey: creds.APIKey} || creds == Creds{APIKey: creds.APIKey}
		return []rule{
			{!onlyKey || creds.APIKey == "", "creds must be {type: api_key, api_key: KEY}"},
			{strings.ContainsFunc(creds.APIKey, unicode.IsSpace), "creds.api_key contains white space"},
		}
	}
	keys := creds.Type == AccessKey && creds.AccessKey != "" && creds.SecretKey != "" && creds.APIKey == ""
	return []rule{{!keys && creds != Creds{Type: DefaultCreds}, "creds must be {type: default} or {type: access_key, access_key: ID, secret_key: KEY}"}}
}

func (c Config) offerRules() []rule {
	notFraction := func(f *float64) bool { return f != nil && (*f < 0 || *f > 1) }
	orders := []spec.OfferOrder{"", spec.OrderRecommended, spec.OrderPrice, spec.OrderScore}
	policies := []spec.SpotPolicy{"", spec.SpotOnly, spec.SpotOnDemand, spec.SpotAuto}
	return []rule{
		{len(c.Backends)+len(c.BackendOptions) > 0, "backends and backend_options are for runs and fleets; put the options on the backend itself"},
		{!slices.Contains(orders, c.OfferOrder), "offer_order must be recommended, price or score"},
		{!slices.Contains(policies, c.SpotPolicy), "spot_policy must be on-demand, spot or auto"},
		{notFraction(c.MinReliability), "min_reliability must be from 0 to 1"},
		{notFraction(c.DependableReliability), "dependable_reliability must be from 0 to 1"},
		{c.DependableDownloadMbps != nil && *c.DependableDownloadMbps < 0, "dependable_download_mbps must not be negative"},
		{min(c.MaxPrice, c.MinScore, c.MinDownloadMbps, c.MinCUDA) < 0, "max_price, min_score, min_download_mbps and min_cuda must not be negative"},
	}
}

func (c Config) connectionRules() []rule {
	rules := []rule{
		{c.SSHPort < 0 || c.SSHPort > 65535, "ssh_port must be from 1 to 65535"},
		{c.RateFactor != 0 && (c.RateFactor < 0.01 || c.RateFactor > 10000), "rate_factor must be from 0.01 to 10000"},
	}
	if c.Endpoint == "" {
		return rules
	}
	u, err := url.Parse(c.Endpoint)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return append(rules, rule{true, "endpoint must be a base URL such as https://api.example.com, without a login or query"})
	}
	ip := net.ParseIP(u.Hostname())
	public := ip == nil && strings.Contains(u.Hostname(), ".") || ip != nil && !ip.IsLoopback() && !ip.IsPrivate()
	return append(rules, rule{u.Scheme == "http" && public, "endpoint must use https, or the credentials would cross the internet in the clear"})
}
