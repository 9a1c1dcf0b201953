package settings

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// slackWebhooks starts the addresses that take no format but Slack's.
const slackWebhooks = "https://hooks.slack.com/services/"

var (
	notificationName = regexp.MustCompile(`^[\w-]{1,64}$`)
	quotedURL        = regexp.MustCompile(`"[^"]*://[^"]*"`)
)

func readNotifications(d *document, project string, list *yaml.Node) (all []store.Notification) {
	before := len(d.errs)
	for _, node := range d.list(list) {
		fields := d.fields(node, "name", "url", "format", "events")
		n := store.Notification{Project: project, Name: d.required(node, fields, "name"), Format: api.FormatJSON}
		switch {
		case n.Name == "":
		case !notificationName.MatchString(n.Name):
			d.failf(fields["name"], "a notification's name is up to 64 letters, digits, dashes and underscores")
		case slices.ContainsFunc(all, func(other store.Notification) bool { return other.Name == n.Name }):
			d.failf(node, "notification %s is listed twice", n.Name)
		}
		if value := fields["url"]; value == nil {
			d.failf(node, "url is required")
		} else {
			n.URL = readURL(d, value)
		}
		if value := fields["format"]; value != nil {
			n.Format = choice(d, value, api.FormatSlack, api.FormatJSON)
		} else if strings.HasPrefix(n.URL, slackWebhooks) {
			n.Format = api.FormatSlack
		}
		for _, event := range d.list(fields["events"]) {
			n.Events = append(n.Events, choice(d, event, api.EventRunDone, api.EventRunFailed, api.EventHostUnhealthy, api.EventBudget))
		}
		all = append(all, n)
	}
	// A mistake is quoted, and may be a URL under the wrong key.
	for i := before; i < len(d.errs); i++ {
		d.errs[i] = errors.New(quotedURL.ReplaceAllString(d.errs[i].Error(), "(a URL)"))
	}
	return all
}

// readURL never quotes the URL, which is a secret. The parser's own error would.
func readURL(d *document, node *yaml.Node) string {
	text := strings.TrimSpace(node.Value)
	switch parsed, err := url.Parse(text); {
	case strings.ContainsFunc(text, unicode.IsSpace):
		d.failf(node, "url has a space or a line break in it; write it on one line")
	case err != nil:
		d.failf(node, "url is malformed; check its port, and write %% as %%25 and other special characters in the same way")
	case parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		d.failf(node, "url must start with https:// or http:// and a host")
	}
	return text
}
