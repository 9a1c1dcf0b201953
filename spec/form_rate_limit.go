package spec

import (
	"strconv"
	"strings"
)

const maxRateLimits = 100

var (
	keyType   = enum("a type of key", nil, KeyAddress, KeyHeader, KeyUser)
	limitRate = number(0.0001, 1e9, "write the requests a second, such as 10, or 0.5 for one in two seconds")
)

var limitPrefix = matching(`^/[^\s\\{}]*$`, "the start of a path", "start it with /, as in /api/, and leave out spaces, backslashes and braces").
	then(func(v value, prefix string) string {
		if strings.Contains(prefix, "*") {
			v.warn(quote(prefix)+" is the start of a path, and not a pattern", "leave out the *, or the limit covers only paths that have one")
		}
		return prefix
	})

var rateLimitKey = object[RateLimitKey]{
	keys: func(k *RateLimitKey) []key {
		return []key{
			field("type", &k.Type, keyType, "What tells callers apart: ip_address (the default), header or user."),
			field("header", &k.Header, headerName, "The header whose value is the key."),
		}
	},
	short: func(v value, k *RateLimitKey) { k.Type = keyType.read(v) },
	check: func(v value, k *RateLimitKey) {
		switch {
		case k.Header != "" && k.Type == "":
			k.Type = KeyHeader
		case k.Header != "" && k.Type != KeyHeader:
			v.get("header").key().fail("a key of the type "+string(k.Type)+" has no header", "remove it, or write type: header")
		case k.Type == KeyHeader:
			v.require("header", "write the key as {type: header, header: NAME}")
		}
	},
}.form()

var rateLimits = distinct(listOf(object[RateLimit]{
	name: "rateLimit",
	keys: func(l *RateLimit) []key {
		return []key{
			field("prefix", &l.Prefix, limitPrefix, "How the paths start that it covers. The default is /. Only the longest match applies."),
			field("key", &l.Key, rateLimitKey, "What tells one caller from another. The default is their address."),
			field("rps", &l.RPS, limitRate, "The requests a second that each caller may send."),
			field("burst", &l.Burst, integer(0, 100_000), "How many requests may pass at once besides the first. The default is 0."),
		}
	},
	check: func(v value, _ *RateLimit) { v.require("rps", "give the requests a second that each caller may send") },
}.form()), RateLimit.PrefixOrDefault, "give each prefix one limit")

func checkRateLimits(v value, r *Run) {
	if len(r.RateLimits) > maxRateLimits {
		v.get("rate_limits").key().fail("a service has at most "+strconv.Itoa(maxRateLimits)+" rate limits", "list fewer")
	}
	for i, limit := range r.RateLimits {
		if limit.Key.Type == KeyUser && !r.AuthOrDefault() {
			v.get("rate_limits").list()[i].warn("with auth: false callers have no user, so they all share this limit", "use the key ip_address")
		}
	}
}
