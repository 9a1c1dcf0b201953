package notify

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
)

const console = "https://berth.example.com"

// The examples are what receivers are written against, so no key of theirs may be lost or renamed.
func TestTheDocumentedPayloadsAreWhatIsSent(t *testing.T) {
	page, err := os.ReadFile("../../docs/notifications.md")
	require.NoError(t, err)
	examples := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllSubmatch(page, -1)
	require.Len(t, examples, 2)
	for _, example := range examples {
		var m api.Message
		require.NoError(t, json.Unmarshal(example[1], &m))
		m.Link = ""
		body, err := encode(m, api.FormatJSON, console)
		require.NoError(t, err)
		require.JSONEq(t, string(example[1]), string(body))
	}
}

func TestUsersTextStaysTextInSlack(t *testing.T) {
	const hostile, escaped = "<!channel> <https://example.org|log> &lt; ```", "&lt;!channel&gt; &lt;https://example.org|log&gt; &amp;lt; '''"
	body, err := encode(api.Message{Project: "main", Title: hostile, Detail: hostile, Run: &api.MessageRun{
		ID: "1f", OutputsError: hostile, Results: api.Results{hostile: json.RawMessage(`"` + hostile + `"`)},
	}}, api.FormatSlack, console)
	require.NoError(t, err)
	want := "<" + console + `/runs/1f?project=main|X>\n` + "```" + `X\nIts outputs are not whole: X\nX: \"X\"` + "```"
	require.JSONEq(t, `{"link_names": false, "unfurl_links": false, "unfurl_media": false, "text": "`+strings.ReplaceAll(want, "X", escaped)+`"}`, string(body))
}

func TestSlackText(t *testing.T) {
	sweep := api.Message{Title: "Ended", Run: &api.MessageRun{Sweep: &api.Sweep{Total: 60, Done: 40, Failed: 5, Stopped: 15}}}
	require.Equal(t, "Ended\nPoints: 40 done, 5 failed and 15 stopped, of 60", slackText(sweep))

	long := api.Message{Title: "Ended", Detail: strings.Repeat("é<", longestQuote)}
	require.Equal(t, "Ended\n```"+strings.Repeat("é&lt;", longestQuote/2)+"…```", slackText(long))
}
