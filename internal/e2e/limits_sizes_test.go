package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/spec"
)

func TestLimitsOfSize(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 4})
	r.HTTP.Timeout *= time.Duration(sized(1, 10)) // the server unpacks an upload to check it
	onOneBerthd(t, r, map[string]func(*testing.T, *berthtest.Rig){
		"configuration": theLargestConfigurationRuns,
		"values":        theMostValuesRun,
		"variable":      theLongestVariableArrives,
		"references":    theLargestExpansionRuns,
		"cron":          theLongestScheduleListsOnlyItsLatestTrigger,
		"parameters":    theMostParametersArrive,
		"pipeline":      theLongestPipelineRuns,
		"outputs":       theMostOutputFilesAreKept,
		"upload":        theLargestUploadArrives,
		"unpacked size": anUploadUnpacksToTheMostBytes,
		"unpacked tree": anUploadUnpacksToTheMostFiles,
		"log":           aLogIsKeptWholeUpToItsLimit,
	})
}

func onlyAtTheEdge(t *testing.T) {
	if !atTheEdge {
		t.Skip("set BERTH_TEST_LIMITS=1 to run it")
	}
}

func requireOutput(t *testing.T, r *berthtest.Rig, config berthtest.Config, want string) {
	t.Helper()
	name := r.Submit(config.Queued()).Name
	awaitEnd(t, r, name, api.RunDone)
	require.Equal(t, want, strings.TrimSpace(r.Logs(name)))
}

// JSON takes six bytes for each <, so what is stored is far larger than what was sent.
func theLargestConfigurationRuns(t *testing.T, r *berthtest.Rig) {
	const head, tail = "type: task\nname: largest\nretry: no-capacity\ncommands: [a='", "'; echo $(printf %s \"$a\" | wc -c)]"
	padding := spec.MaxSize - len(head) - len(tail)
	r.API(http.MethodPost, "runs", head+strings.Repeat("<", padding)+tail, nil)
	awaitEnd(t, r, "largest", api.RunDone)
	require.Equal(t, fmt.Sprintln(padding), r.Logs("largest"))
}

func theMostValuesRun(t *testing.T, r *berthtest.Rig) {
	const others = 9 // the map, type, name, commands and its last item, and the four of retry
	count := sized(10_000, 100_000) - others
	requireOutput(t, r, berthtest.Task("values", append(slices.Repeat([]string{"a+=x"}, count), "echo ${#a}")...), fmt.Sprint(count))
}

func theLongestVariableArrives(t *testing.T, r *berthtest.Rig) {
	const longest = 128<<10 - 1 - len("A=")
	task := berthtest.Task("variable", "printenv A | wc -c")
	reply := r.Send(http.MethodPost, "runs", task.With("env", berthtest.Config{"A": strings.Repeat("x", longest+1)}))
	require.Equal(t, http.StatusBadRequest, reply.Status)
	require.Contains(t, string(reply.Body), "send large data as files")

	env := berthtest.Config{}
	for _, name := range "ABCDEFG" { // as many as a configuration holds
		env[string(name)] = strings.Repeat("x", longest)
	}
	requireOutput(t, r, task.With("env", env), fmt.Sprint(longest+len("\n")))
}

// Only a probe's body can take so much, since a host bounds a program's variables.
func theLargestExpansionRuns(t *testing.T, r *berthtest.Rig) {
	const longestSecret = 5000
	r.API(http.MethodPut, "secrets/LONGEST", berthtest.Config{"value": strings.Repeat("s", longestSecret)}, nil)
	probe := berthtest.Config{"type": "http", "method": "post", "body": strings.Repeat("${{ secrets.LONGEST }}", 4<<20/longestSecret)}
	requireOutput(t, r, berthtest.Task("references", "echo started; : $BERTH_PORT").With("type", "service").With("port", 8000).With("probes", []berthtest.Config{probe}), "started")
}

// A value with a space goes through a variable, which is the costlier way.
func theMostParametersArrive(t *testing.T, r *berthtest.Rig) {
	const count, size = 100, 4 << 10
	grid, command := berthtest.Config{}, "printf %s"
	for i := range count {
		grid[fmt.Sprint("p", i)] = "x " + strings.Repeat("x", size-2)
		command += fmt.Sprintf(" ${{ sweep.p%d }}", i)
	}
	r.Submit(berthtest.Task("wide", command+" | wc -c").With("sweep", berthtest.Config{"grid": grid}))
	awaitEnd(t, r, "wide", api.RunDone)
	require.Equal(t, fmt.Sprintln(count*size), r.Logs("wide_0"))
}

// The pipeline's last run has the most outputs, and one more run takes the whole pipeline as its inputs.
func theLongestPipelineRuns(t *testing.T, r *berthtest.Rig) {
	var names []string
	for i := range sized(5, spec.MaxPipeline) {
		names = append(names, fmt.Sprint("step-", i))
	}
	const step = "---\n{type: task, name: %s, retry: no-capacity, commands: ['touch %s'], outputs: [%s], depends_on: [%s]}\n"
	var file strings.Builder
	last := len(names) - 1
	for _, name := range names[:last] {
		fmt.Fprintf(&file, step, name, name, name, "")
	}
	fmt.Fprintf(&file, step, names[last], strings.Join(names, " "), strings.Join(names, ", "), strings.Join(names[:last], ", "))
	r.API(http.MethodPost, "pipelines", file.String(), nil)
	await(t, "the pipeline", func() bool { return r.Run(names[last]).Status.Final() })
	requireOutput(t, r, berthtest.Task("gather", `find "$BERTH_INPUTS"/ -type f | wc -l`).With("inputs", names), fmt.Sprint(last+len(names)))
}

func theMostOutputFilesAreKept(t *testing.T, r *berthtest.Rig) {
	onlyAtTheEdge(t)
	const files = 1_000_000
	r.Submit(berthtest.Task("many", fmt.Sprintf("mkdir out && cd out && seq %d | xargs touch", files)).With("outputs", []string{"out"}).Queued())
	await(t, "a million outputs", func() bool { return r.Run("many").Status.Final() })
	require.Empty(t, r.Run("many").OutputsError)
	require.Equal(t, http.StatusOK, r.Send(http.MethodGet, fmt.Sprint("runs/many/outputs/out/", files), nil).Status)
}

func TestLimitOfBlocks(t *testing.T) {
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "blocks", 0)
	f.Apply(f.config().With("blocks", 4096))
	run := f.start(berthtest.Task("blocks", "true").With("resources", berthtest.Config{"cpu": f.instances()[0].CPUs}))
	require.Len(t, awaitEnd(t, f.Rig, run.Name, api.RunDone).Jobs[0].Blocks, 4096)
}

func theLongestScheduleListsOnlyItsLatestTrigger(t *testing.T, r *berthtest.Rig) {
	var cron []string
	for i := range 100 {
		cron = append(cron, fmt.Sprintf("%d %d 29 2 *", i%60, i/60))
	}
	r.Submit(berthtest.Task("cron", "true").With("schedule", berthtest.Config{"cron": cron}).Queued())
	for triggers := range 4 {
		r.Until("the next trigger", func() bool {
			run := r.Run("cron")
			return run.Attempt == triggers && strings.HasPrefix(run.Message, "Next trigger")
		})
		require.Len(t, r.Run("cron").Jobs, min(triggers, 1))
		r.API(http.MethodPost, "runs/cron/retry", nil, nil)
	}
}

// upload sends an archive of files of one size, whose bytes come from content. It returns a configuration's files.
func upload(t *testing.T, r *berthtest.Rig, files int, size int64, content io.Reader) []berthtest.Config {
	var packed bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	require.NoError(t, err)
	archive := tar.NewWriter(zipped)
	for i := range files {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: fmt.Sprint("content/", i), Mode: 0o644, Size: size}))
		_, err := io.CopyN(archive, content, size)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	t.Logf("the archive has %d bytes", packed.Len())
	hash := fmt.Sprintf("%x", sha256.Sum256(packed.Bytes()))
	r.API(http.MethodPut, "uploads/"+hash, packed.Bytes(), nil)
	return []berthtest.Config{{"local_path": "data", "path": "data", "upload": hash}}
}

type zeros struct{}

func (zeros) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}

func theLargestUploadArrives(t *testing.T, r *berthtest.Rig) {
	onlyAtTheEdge(t)
	const size = 100<<20 - 16<<10 // gzip adds five bytes to each 64 KiB
	requireOutput(t, r, berthtest.Task("upload", "wc -c <data/0").With("files", upload(t, r, 1, size, rand.Reader)), fmt.Sprint(size))
}

func anUploadUnpacksToTheMostBytes(t *testing.T, r *berthtest.Rig) {
	onlyAtTheEdge(t)
	const size = 16 << 30
	requireOutput(t, r, berthtest.Task("bytes", "wc -c <data/0").With("files", upload(t, r, 1, size, zeros{})), fmt.Sprint(size))
}

func anUploadUnpacksToTheMostFiles(t *testing.T, r *berthtest.Rig) {
	onlyAtTheEdge(t)
	const entries = 1_000_000 // with their folder
	requireOutput(t, r, berthtest.Task("tree", "find data | wc -l").With("files", upload(t, r, entries-1, 0, zeros{})), fmt.Sprint(entries))
}

func aLogIsKeptWholeUpToItsLimit(t *testing.T, r *berthtest.Rig) {
	onlyAtTheEdge(t)
	const limit = 128 << 20
	for name, size := range map[string]int{"whole": limit, "cut": limit + 8<<20} {
		r.Submit(berthtest.Task(name, fmt.Sprintf("head -c %d /dev/zero", size)).Queued())
		awaitEnd(t, r, name, api.RunDone)
		log := r.Logs(name)
		require.Equal(t, size > limit, strings.Contains(log, "bytes were dropped here"))
		require.InDelta(t, limit, len(log), float64(min(size-limit, 1<<20)))
	}
}
