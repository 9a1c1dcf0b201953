package notify

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
)

func encode(m api.Message, format api.MessageFormat, consoleURL string) ([]byte, error) {
	if consoleURL != "" {
		m.Link = consoleURL + page(m) + "?project=" + url.QueryEscape(m.Project)
	}
	if format == api.FormatSlack {
		return json.Marshal(slackMessage{Text: slackText(m)})
	}
	return json.Marshal(m)
}

// page is the console's page for what a message is about.
func page(m api.Message) string {
	switch {
	case m.Run != nil:
		return "/runs/" + m.Run.ID
	case m.Host != nil:
		return "/fleets"
	case m.Budget != nil:
		return "/costs"
	default:
		return "/"
	}
}

// slackMessage is the body of an incoming webhook. Its switches stay off, so that "@channel" is no
// mention and Slack fetches no address that a job has printed.
type slackMessage struct {
	Text        string `json:"text"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// Slack writes mentions and links between < and >. A backtick could end the code block that holds users' text.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// longestQuote is in characters. It keeps a message to what a person reads in a channel.
const longestQuote = 1000

func slackText(m api.Message) string {
	text, quotes := slackEscaper.Replace(m.Title), []string{m.Detail}
	if m.Link != "" {
		text = "<" + slackEscaper.Replace(m.Link) + "|" + text + ">"
	}
	if run := m.Run; run != nil {
		if s := run.Sweep; s != nil {
			text += fmt.Sprintf("\nPoints: %d done, %d failed and %d stopped, of %d", s.Done, s.Failed, s.Stopped, s.Total)
		}
		if run.OutputsError != "" {
			quotes = append(quotes, "Its outputs are not whole: "+run.OutputsError)
		}
		for _, key := range slices.Sorted(maps.Keys(run.Results)) {
			quotes = append(quotes, key+": "+string(run.Results[key]))
		}
	}
	quote := []rune(strings.TrimSpace(strings.Join(quotes, "\n")))
	if len(quote) == 0 {
		return text
	}
	if len(quote) > longestQuote {
		quote = append(quote[:longestQuote], '…')
	}
	return text + "\n```" + slackEscaper.Replace(string(quote)) + "```"
}
