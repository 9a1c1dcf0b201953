package console

import (
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
)

func TestChooseJob(t *testing.T) {
	present := []api.Job{{Replica: 1, Attempt: 2}, {Replica: 1, Attempt: 2, Rank: 1}}
	all := slices.Concat([]api.Job{{Replica: 0, Attempt: 5}}, present, []api.Job{{Replica: 1, Attempt: 1}})
	for query, want := range map[string]api.Job{
		"":                           {Replica: 1, Attempt: 2},
		"rank=1":                     {Replica: 1, Attempt: 2, Rank: 1},
		"attempt=1&rank=1":           {Replica: 1, Attempt: 1},
		"replica=0":                  {Replica: 0, Attempt: 5},
		"replica=9&attempt=x&rank=-": {Replica: 1, Attempt: 2},
	} {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		require.Equal(t, want, *chooseJob(&frame{Query: values}, present, all).Job, query)
	}
	require.Nil(t, chooseJob(&frame{}, nil, nil).Job)
}

func TestTheNewestAttemptsTabFollowsRetries(t *testing.T) {
	var jobs []api.Job
	for attempt := range 30 {
		jobs = append(jobs, api.Job{Attempt: attempt + 1})
	}
	choices := chooseJob(&frame{path: "/runs/1", Query: url.Values{"attempt": {"2"}}}, nil, jobs).Choices
	require.Len(t, choices, 1)
	tabs := choices[0].Tabs
	require.Len(t, tabs, 1+maxAttemptTabs)
	require.Equal(t, tab{Label: "2", Address: "/runs/1?attempt=2", Current: true}, tabs[1])
	require.Equal(t, tab{Label: "30", Address: "/runs/1"}, tabs[maxAttemptTabs])
	require.Equal(t, 30, choices[0].Most)
}

func TestAFailedAttemptOpensOnTheRankThatFailedFirst(t *testing.T) {
	jobs := []api.Job{
		{Attempt: 1, Status: api.JobTerminated, FinishedAt: noon},
		{Attempt: 1, Rank: 1, Status: api.JobFailed, FinishedAt: noon.Add(2)},
		{Attempt: 1, Rank: 2, Status: api.JobFailed, FinishedAt: noon.Add(1)},
	}
	require.Equal(t, 2, chooseJob(&frame{}, nil, jobs).Job.Rank)
	require.Equal(t, 0, chooseJob(&frame{Query: url.Values{"rank": {"0"}}}, nil, jobs).Job.Rank)
}
