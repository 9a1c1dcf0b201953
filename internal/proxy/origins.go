package proxy

import (
	"net"
	"net/url"
	"regexp"
	"strings"
)

const (
	// labelJoint stands between a run's name and its project's, since a wildcard certificate covers only one label.
	labelJoint = "--"
	maxLabel   = 63
)

var runID = regexp.MustCompile(`^[0-9][0-9a-f]{15}$`)

// Origins gives each service an origin of its own beneath a domain.
type Origins struct {
	// Domain is empty if services have none.
	Domain string
	// Berth is the server's own origin, whose scheme and port they share.
	Berth url.URL
}

// HostOnlyCookies reports whether Berth's cookies both need and can have api.HostOnlyPrefix.
func (o Origins) HostOnlyCookies() bool { return o.Domain != "" && o.Berth.Scheme == "https" }

// Of returns a service's origin. Its label is RUN--PROJECT, or the run's ID if that would be too long or could be read in two ways.
func (o Origins) Of(s *Service) string {
	label := s.run.Name + labelJoint + s.run.Project
	if strings.Index(label, labelJoint) != strings.LastIndex(label, labelJoint) || len(label) > maxLabel || strings.HasSuffix(label, "-") ||
		strings.HasPrefix(label, "xn--") { // browsers would read it as Punycode
		label = s.run.ID
	}
	host := label + "." + o.Domain
	if port := o.Berth.Port(); port != "" {
		host += ":" + port
	}
	return o.Berth.Scheme + "://" + host
}

// Find reads the Host of a request to a service's origin. The project is empty if the run is named by its ID.
func (o Origins) Find(host string) (project, run string, found bool) {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	label, beneath := strings.CutSuffix(host, "."+o.Domain)
	if o.Domain == "" || !beneath || strings.Contains(label, ".") || strings.EqualFold(host, o.Berth.Hostname()) {
		return "", "", false
	}
	if runID.MatchString(label) {
		return "", label, true
	}
	run, project, found = strings.Cut(label, labelJoint)
	return project, run, found && project != ""
}
