package cli

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func drawn(draw func(*page)) string {
	p := &page{now: noon}
	draw(p)
	return "\n" + p.text.String()
}

func TestCellsStayTextAndOnTheirLine(t *testing.T) {
	require.Equal(t, `a\x1b[2J\r\n\u009b\u202e\xff é日`, plain("a\x1b[2J\r\n\u009b\u202e\xff\té日"))
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "cell")
		rows := newTable("NAME", "STATUS")
		rows.add("name", cell)
		text := rows.render(false)
		require.True(t, utf8.ValidString(text))
		require.Equal(t, 2, strings.Count(text, "\n"))
		require.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }), "%q", text)
	})
}

func TestTableLinesUpWideTextAndColour(t *testing.T) {
	rows := newTable("NAME", "UNUSED", "STATUS", "NOTE")
	rows.add("日本語", "", "failed", "")
	rows.add("a", "", "", "b")
	require.Equal(t, "NAME    STATUS  NOTE\n日本語  failed\na       -       b\n", rows.render(false))
	require.Contains(t, rows.render(true), "日本語  \x1b[31mfailed\x1b[0m\n")
}

func TestPlanNamesTheCheapestHiddenOfferAndNoValues(t *testing.T) {
	config, _, err := spec.Parse("", []byte("type: task\nname: train\nimage: x\nenv: [TOKEN=hunter2]\nretry: no-capacity\nresources: {gpu: 1}"))
	require.NoError(t, err)
	plan := api.Plan{
		Action: api.ActionCreate, TotalOffers: 97,
		Offers: []api.Offer{
			{Backend: "vastai", Region: "no", InstanceType: "3", GPUName: "RTX4090", GPUMemoryGB: 24, GPUCount: 1, CPUs: 16, MemoryGB: 64,
				Price: 0.37, Available: true, Reliability: new(0.995), DownloadMbps: new(2000.0), CUDA: "12.8"},
			{Backend: "aws", Region: "us-east-1", InstanceType: "g5.xlarge", GPUName: "A10G", GPUMemoryGB: 24, GPUCount: 1, CPUs: 4, MemoryGB: 16,
				Price: 0.3021, Spot: true, UsualStartSeconds: new(130.0)},
		},
		Cheapest: &api.Offer{Backend: "vastai", Region: "pl", InstanceType: "2", GPUName: "RTX3090", GPUCount: 1, Price: 0.1},
	}
	submission := &client.Submission{Config: config}
	require.Equal(t, `
Project    main
Type       task
Name       train
Image      x
Resources  gpu=1
Retry      on no-capacity, interruption; waits up to 1h
Env        TOKEN

#  BACKEND  REGION     TYPE       GPU             CPU  MEMORY  PRICE    START  RELIABILITY  DOWNLOAD  CUDA  NOTE
1  vastai   no         3          RTX4090:24GB:1  16   64GB    $0.37    -      99.5%        2000Mbps  12.8
2  aws      us-east-1  g5.xlarge  A10G:24GB:1     4    16GB    $0.3021  2m10s  -            -         -     spot, unavailable
Shown 2 of 97 offers; --max-offers shows more.
The cheapest is not among them: $0.10 an hour for RTX3090:1 (vastai, pl, 2). --offer-order price puts it first.
`, drawn(func(p *page) { drawPlan(p, "main", submission, plan, false) }))
	require.NotContains(t, drawn(func(p *page) { drawPlan(p, "main", submission, plan, true) }), "hunter2")
}

func TestOfferGroups(t *testing.T) {
	var grouping offerGrouping
	require.NoError(t, grouping.set("gpu"))
	require.Equal(t, `
GPU        COUNT  PRICE          AVAILABLE  BACKENDS     REGIONS
H100:80GB  1..8   $2.49..$55.04  1 of 2     lambda, aws  a, c
L4:24GB    1      $0.80          1 of 1     aws          b
`, drawn(func(p *page) {
		drawOfferGroups(p, grouping.apply([]api.Offer{
			{Backend: "lambda", Region: "a", GPUName: "H100", GPUMemoryGB: 80, GPUCount: 1, Price: 2.49, Available: true},
			{Backend: "aws", Region: "b", GPUName: "L4", GPUMemoryGB: 24, GPUCount: 1, Price: 0.8, Available: true},
			{Backend: "aws", Region: "c", GPUName: "H100", GPUMemoryGB: 80, GPUCount: 8, Price: 55.04},
		}))
	}))
}

// brokenGang is a run whose second rank failed, and whose first was stopped for it.
var brokenGang = api.Run{
	Name: "gang", User: "user-1", Status: api.RunFailed, Reason: api.ReasonJobFailed, Attempt: 2, Priority: 50,
	SubmittedAt: noon.Add(-26 * time.Hour), StartedAt: noon.Add(-95 * time.Minute), FinishedAt: noon, RanSeconds: 95 * 60,
	Jobs: []api.Job{
		{Rank: 0, Status: api.JobTerminated, ExitCode: new(130), Instance: "lab-0", GPUs: 4, Price: 1.5},
		{Rank: 1, Status: api.JobFailed, ExitCode: new(3), Instance: "lab-1", GPUs: 4, Price: 1.5},
	},
}

func TestRunsTable(t *testing.T) {
	waiting := api.Run{Name: "next", User: "user-2", Status: api.RunPending, SubmittedAt: noon}
	require.Equal(t, `
NAME  USER    STATUS           ATTEMPT  PRIORITY  INSTANCE          GPUS  PRICE  TIME   SUBMITTED
next  user-2  pending          -        0         -                 -     -      -      just now
gang  user-1  failed (exit 3)  2        50        lab-0 and 1 more  8     $3.00  1h35m  1d2h ago
`, "\n"+runsTable([]api.Run{waiting, brokenGang}, false, noon).render(false))
}

func TestExitCodeIsTheFailedJobs(t *testing.T) {
	require.Equal(t, 3, runExitCode(brokenGang))
	require.Equal(t, 1, runExitCode(api.Run{Status: api.RunFailed, Reason: api.ReasonNoCapacity}))
	require.Equal(t, 1, runExitCode(api.Run{Status: api.RunTerminated, Jobs: []api.Job{{ExitCode: new(0)}}}), "a stopped run is no success")
	require.Equal(t, 0, runExitCode(api.Run{Status: api.RunDone, Jobs: []api.Job{{ExitCode: new(0)}, {ExitCode: new(130)}}}))
}

func TestTemporalEnvSurvivesAShell(t *testing.T) {
	const key = "-----BEGIN-----\nit's $(false) `false`\n-----END-----\n"
	script := drawn(func(p *page) { drawTemporalEnv(p, api.TemporalEnv{ClientKey: key}) })
	out, err := exec.CommandContext(t.Context(), "sh", "-c",
		"TEMPORAL_API_KEY=stale"+script+`printf %s "$TEMPORAL_API_KEY$TEMPORAL_TLS_CLIENT_KEY_DATA"`).Output()
	require.NoError(t, err)
	require.Equal(t, key, string(out))
}

func TestAGPUThatIsNotMeasuredIsNotShownAsIdle(t *testing.T) {
	sample := api.UsageSample{Time: noon, GPUs: []api.GPUUsage{{MemoryBytes: 1 << 30}, {Unmeasured: true, MemoryBytes: 2 << 30}}}
	text := drawn(func(p *page) {
		drawUsage(p, api.List[api.Usage]{Items: []api.Usage{{Samples: []api.UsageSample{sample}}}})
	})
	require.Regexp(t, ` 0 +0% +1GB`, text)
	require.Regexp(t, ` 1 +- +2GB`, text)
}
