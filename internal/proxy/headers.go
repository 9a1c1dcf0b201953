package proxy

import (
	"net/http"
	"net/url"
	"strings"
)

// sandbox gives a service's page an origin of its own, so that it has none of the signed-in user's rights.
const sandbox = "sandbox allow-scripts allow-forms"

// originWide are the headers of a reply whose effect reaches past the service's path to all of Berth's address.
var originWide = []string{
	"Set-Cookie", "Set-Cookie2", "Clear-Site-Data", "Service-Worker-Allowed", "Strict-Transport-Security", "Alt-Svc",
	"Public-Key-Pins", "Expect-CT", "NEL", "Report-To", "Accept-CH", "Critical-CH", "Origin-Agent-Cluster", "Set-Login",
	"Use-As-Dictionary", "Secure-Session-Registration",
	"WWW-Authenticate", // a browser would ask for a password in Berth's name
}

// confine makes the headers of a service's reply safe to send from Berth's address.
func confine(header http.Header, open bool) {
	for _, name := range originWide {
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
	// Browsers enforce every policy, so the service's own can only tighten it.
	const policy = "Content-Security-Policy"
	header[policy] = append([]string{sandbox}, header[policy]...)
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
