package settings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

func TestNotificationsReadTheSameHoweverTheFileIsSaved(t *testing.T) {
	const clean = `projects:
  - name: main
    notifications:
      - name: team
        url: >
          https://chat.example.com/T0/hunter2
        format: Slack
        events: [run_done, run-failed, host_unhealthy, budget]
  - name: research
    notifications:
      - {name: team, url: "http://me:hunter2@127.0.0.1:9001/in?key=1"}
`
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, text := range []string{clean, strings.TrimSpace(clean), "\uFEFF" + windows, utf16} {
		file, err := parseFile("server.yml", []byte(text))
		require.NoError(t, err)
		require.Equal(t, []store.Notification{
			{
				Project: "main", Name: "team", URL: "https://chat.example.com/T0/hunter2", Format: api.FormatSlack,
				Events: []api.MessageEvent{api.EventRunDone, api.EventRunFailed, api.EventHostUnhealthy, api.EventBudget},
			},
			{Project: "research", Name: "team", URL: "http://me:hunter2@127.0.0.1:9001/in?key=1", Format: api.FormatJSON},
		}, file.Notifications)
	}
}

func TestSlacksOwnAddressGetsSlacksFormat(t *testing.T) {
	for keys, want := range map[string]api.MessageFormat{
		"url: https://hooks.slack.com/services/T0/hunter2":               api.FormatSlack,
		"url: https://hooks.slack.com/services/T0/hunter2, format: json": api.FormatJSON,
		"url: https://hooks.slack.com/triggers/T0/hunter2":               api.FormatJSON,
	} {
		file, err := parseFile("server.yml", []byte("projects: [{name: main, notifications: [{name: team, "+keys+"}]}]"))
		require.NoError(t, err)
		require.Equal(t, want, file.Notifications[0].Format, keys)
	}
}

func TestMistakesInNotificationsHaveTheirLineAndNoURL(t *testing.T) {
	const url = "https://chat.example.com/hunter2"
	const named = "  - name: team\n"
	const whole = named + "    url: " + url + "\n"
	for entries, want := range map[string]string{
		named:                              "4:5: url is required",
		"  - url: " + url:                  "4:5: name is required",
		"  - " + url:                       "4:5: expected keys and values",
		"  - " + url + ": slack":           "4:5: unknown key (a URL)",
		"  - name: " + url:                 "4:11: a notification's name is",
		"  - {name: a, url:" + url + "}":   "4:5: url is required",
		named + "    url: [" + url + "]":   "5:10: url must start with https://",
		named + "    url: example/hunter2": "5:10: url must start with https://",
		named + "    url: ftp://a/hunter2": "5:10: url must start with https://",
		named + "    url: http:///hunter2": "5:10: url must start with https://",
		named + "    url: " + url + "%zz":  "5:10: url is malformed",
		whole + "      more":               "5:10: url has a space or a line break",
		whole + whole:                      "6:5: notification team is listed twice",
		whole + "    format: xml":          `6:13: "xml" is not one of slack, json`,
		whole + "    format: " + url:       "6:13: (a URL) is not one of slack, json",
		whole + "    events: run_done":     "6:13: expected a list",
		whole + "    events: [run_ended]":  `6:14: "run_ended" is not one of run_done, run_failed, host_unhealthy, budget`,
		whole + "    event: [run_done]":    `6:5: unknown key "event"; did you mean events?`,
	} {
		_, err := parseFile("server.yml", []byte("projects:\n- name: main\n  notifications:\n"+entries))
		require.ErrorContains(t, err, "server.yml:"+want, entries)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
