package proxy

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/berth-run/berth/internal/api"
)

// sandbox gives a service's page an origin of its own, so that it has none of the signed-in user's rights.
const sandbox = "sandbox allow-scripts allow-forms"

// hostWide are the headers of a reply whose effect can reach past the service's origin, to the domain or the server behind it.
var hostWide = []string{
	"Set-Cookie2", "Clear-Site-Data", "Strict-Transport-Security", "Alt-Svc", "Public-Key-Pins", "Expect-CT", "NEL", "Report-To",
	"Origin-Agent-Cluster", "Set-Login", "Secure-Session-Registration",
}

// originWide are those whose effect reaches past the service's path to all of its origin.
var originWide = []string{
	"Set-Cookie", "Service-Worker-Allowed", "Accept-CH", "Critical-CH", "Use-As-Dictionary",
	"WWW-Authenticate", // a browser would ask for a password in Berth's name
}

// confine makes the headers of a service's reply safe to send, from its own origin or from Berth's.
func confine(header http.Header, open, ownOrigin bool) {
	for _, name := range hostWide {
		header.Del(name)
	}
	for name := range header {
		if strings.HasPrefix(name, "X-Accel-") || name == "X-Sendfile" { // orders to a web server in front of berthd
			delete(header, name)
		}
	}
	if !open { // or another site could read the service with the user's session
		header.Del("Access-Control-Allow-Credentials")
	}
	header.Set("X-Accel-Buffering", "no")
	if ownOrigin {
		confineCookies(header)
		return
	}
	for _, name := range originWide {
		header.Del(name)
	}
	// Browsers enforce every policy, so the service's own can only tighten it.
	const policy = "Content-Security-Policy"
	header[policy] = append([]string{sandbox}, header[policy]...)
}

// confineCookies keeps a service's cookies to its own host, and drops any that has a name of Berth's.
func confineCookies(header http.Header) {
	lines := header.Values("Set-Cookie")
	header.Del("Set-Cookie")
	for _, line := range lines {
		pair, attributes, _ := strings.Cut(line, ";")
		if api.IsBerthCookie(strings.TrimLeft(pair, " \t=")) { // a cookie without a name is sent back as its bare value
			continue
		}
		for attribute := range strings.SplitSeq(attributes, ";") {
			if name, _, _ := strings.Cut(attribute, "="); attribute != "" && !strings.EqualFold(strings.TrimSpace(name), "domain") {
				pair += ";" + attribute
			}
		}
		header.Add("Set-Cookie", pair)
	}
}

// keepSecure mends a redirect to the request's own host from a service that has ignored X-Forwarded-Proto.
func keepSecure(request *http.Request, header http.Header) {
	location := header.Get("Location")
	if !strings.HasPrefix(location, "http://") || !isSecure(request) {
		return
	}
	if target, err := url.Parse(location); err == nil && strings.EqualFold(target.Host, request.Host) {
		header.Set("Location", "https"+strings.TrimPrefix(location, "http"))
	}
}

// isSecure reports whether the client used HTTPS, to berthd or to a load balancer in front of it.
func isSecure(request *http.Request) bool {
	return request.TLS != nil || request.Header.Get("X-Forwarded-Proto") == "https"
}

// keepUnder puts the prefix that a service never saw back into its redirect to one of its own paths.
func keepUnder(prefix, host string, header http.Header) {
	target, err := url.Parse(header.Get("Location"))
	if err != nil || prefix == "" || target.Host != "" && target.Host != host {
		return
	}
	path := target.EscapedPath()
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path+"/", prefix+"/") {
		return
	}
	rest := url.URL{RawQuery: target.RawQuery, Fragment: target.Fragment, RawFragment: target.RawFragment}
	header.Set("Location", prefix+path+rest.String())
}

// finalOnly drops interim replies, such as 103, whose headers do not pass through confine.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }
