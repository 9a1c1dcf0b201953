package console

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

const (
	// logTail is the most that the viewer is sent at once. A job that writes faster has its middle skipped.
	logTail = 1 << 20
	// maxAttemptTabs is how many attempts around the chosen one have a tab, besides the newest.
	maxAttemptTabs = 8
)

// jobChoice is the job whose log and usage a run's page shows, and the ways to the others.
type jobChoice struct {
	// Job is nil until an attempt has started.
	Job                *api.Job
	Choices            []tabRow
	Replicated, Ranked bool
}

type tabRow struct {
	Label string
	Tabs  []tab
	// Most is the highest number, if some have no tab.
	Most int
}

func jobParameters(job api.Job) []string {
	return []string{"replica", strconv.Itoa(job.Replica), "attempt", strconv.Itoa(job.Attempt), "rank", strconv.Itoa(job.Rank)}
}

// chooseJob narrows the jobs down by the page's parameters. Without them it takes the first present
// replica, its newest attempt, and the rank that failed first or else 0, so the page follows a run through its retries.
func chooseJob(f *frame, present, all []api.Job) (choice jobChoice) {
	jobs := slices.Concat(present, all)
	if len(jobs) == 0 {
		return choice
	}
	choice.Replicated = slices.ContainsFunc(jobs, func(job api.Job) bool { return job.Replica > 0 })
	choice.Ranked = slices.ContainsFunc(jobs, func(job api.Job) bool { return job.Rank > 0 })

	replicas, replica := narrow(&jobs, f.Query.Get("replica"), jobs[0].Replica, func(job api.Job) int { return job.Replica })
	choice.offer("Replica", replicas, replica, func(n string) string { return f.with("replica", n, "attempt", "") })

	newest := slices.MaxFunc(jobs, func(a, b api.Job) int { return cmp.Compare(a.Attempt, b.Attempt) }).Attempt
	attempts, attempt := narrow(&jobs, f.Query.Get("attempt"), newest, func(job api.Job) int { return job.Attempt })
	last := min(newest, max(attempt+maxAttemptTabs/2, maxAttemptTabs))
	attempts = slices.DeleteFunc(attempts, func(n int) bool { return n != newest && (n > last || n <= last-maxAttemptTabs) })
	choice.offer("Attempt", attempts, attempt, func(n string) string {
		if n == strconv.Itoa(newest) {
			n = ""
		}
		return f.with("attempt", n)
	})
	if len(attempts) > 1 && len(attempts) < newest {
		choice.Choices[len(choice.Choices)-1].Most = newest
	}

	failed, _ := api.FirstFailure(jobs)
	ranks, rank := narrow(&jobs, f.Query.Get("rank"), failed.Rank, func(job api.Job) int { return job.Rank })
	choice.offer("Rank", ranks, rank, func(n string) string { return f.with("rank", n) })
	choice.Job = &jobs[0]
	return choice
}

// narrow keeps the jobs whose key is the one asked for, or else the usual one. It returns all keys, and that one.
func narrow(jobs *[]api.Job, asked string, usual int, key func(api.Job) int) (keys []int, chosen int) {
	for _, job := range *jobs {
		keys = append(keys, key(job))
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	chosen = keys[0]
	if n, err := strconv.Atoi(asked); err == nil && slices.Contains(keys, n) {
		chosen = n
	} else if slices.Contains(keys, usual) {
		chosen = usual
	}
	*jobs = slices.DeleteFunc(*jobs, func(job api.Job) bool { return key(job) != chosen })
	return keys, chosen
}

func (c *jobChoice) offer(label string, keys []int, chosen int, link func(key string) string) {
	if len(keys) < 2 {
		return
	}
	row := tabRow{Label: label}
	for _, key := range keys {
		row.Tabs = append(row.Tabs, tab{Label: strconv.Itoa(key), Address: link(strconv.Itoa(key)), Current: key == chosen})
	}
	c.Choices = append(c.Choices, row)
}

// sendLog sends what a job has written so far. The header Berth-Log-Offset says at which byte that starts.
func sendLog(v *visit) error {
	replica, badReplica := number("replica", v.Query.Get("replica"))
	attempt, badAttempt := number("attempt", v.Query.Get("attempt"))
	rank, badRank := number("rank", v.Query.Get("rank"))
	offset, badOffset := number("offset", v.Query.Get("offset"))
	if err := cmp.Or(badReplica, badAttempt, badRank, badOffset); err != nil {
		return err
	}
	request := app.LogRequest{Rank: rank, Offset: int64(offset)}
	if attempt > 0 {
		request.Replica, request.Attempt = &replica, &attempt
	}
	if v.Query.Has("tail") {
		request.Tail, request.Exact = logTail, true
	}
	log, err := v.project.OpenLog(v.ctx, v.c.Param("run"), request)
	if err != nil {
		return err
	}
	header := v.c.Response().Header()
	header.Set(echo.HeaderContentType, echo.MIMETextPlainCharsetUTF8)
	header.Set("Berth-Log-Offset", strconv.FormatInt(log.Offset, 10))
	return log.Copy(v.ctx, v.c.Response())
}
