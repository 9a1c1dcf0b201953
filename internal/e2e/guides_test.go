package e2e

import (
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

var (
	// fencedBlock captures the file name that ends the paragraph before a block, if any, then the block's language and text.
	fencedBlock = regexp.MustCompile("(?ms)(?:`([^`\\s]+)`:\n\n)?^```(\\w*)\n(.*?)^```$")
	promptLine  = regexp.MustCompile(`(?m)^\$ `)
	// harmlessCommand keeps an edit of a page from installing or restarting something on the machine that runs the test.
	harmlessCommand = regexp.MustCompile(`^(BERTH_TOKEN=\$\(cat \S+\) )?(berth|cat) `)
	// watchingCommand only reads, so it is repeated until the runs have come as far as the page shows.
	watchingCommand = regexp.MustCompile(`^berth (ps|why|queue|logs|share|budget|cost)\b`)
	exitComment     = regexp.MustCompile(`# exits with (\d+)`)
)

// reader follows a page, with a home folder and hosts of its own.
//
// A block whose paragraph ends in `NAME`: is saved as that file. In a console block each "$ " line is run, and the lines under it
// must be among its output, in that order. There "…" stands for any text, and a space for any number of them. A command must exit
// with 0 unless its comment says "exits with N" or "keeps running".
type reader struct {
	*testFleet
	project, home string
	// swaps are pairs of a page's text and the test's replacement for it.
	swaps []string
	// standIns are done in place of the commands that start with their keys.
	standIns map[string]func()
}

// newReader starts a host for each count of GPUs. The reader's ssh knows them as gpu1, gpu2 and so on.
func newReader(t *testing.T, r *berthtest.Rig, project string, gpus ...int) *reader {
	rd := &reader{testFleet: newTestFleet(t, r, "lab", gpus...), project: project, home: r.Path(project)}
	var config strings.Builder
	for i, host := range rd.hosts {
		fmt.Fprintf(&config, "Host gpu%d\nHostName %s\nPort %d\nUser %s\nIdentityFile %q\n", i+1, host.Address, host.Port, host.User, host.KeyFile)
	}
	rd.save(".ssh/config", config.String())
	if project != r.Project {
		rd.CLI("project", "create", project)
	}
	return rd
}

func (rd *reader) save(name, text string) {
	rd.Write(filepath.Join(rd.project, strings.TrimPrefix(name, "~/")), text)
}

// saveFleet describes the reader's hosts as the fleet lab.
func (rd *reader) saveFleet(name string) {
	var aliases []string
	for i := range rd.hosts {
		aliases = append(aliases, fmt.Sprint("gpu", i+1))
	}
	rd.save(name, "type: fleet\nname: lab\nplacement: cluster\nblocks: auto\nssh_config:\n  hosts: ["+strings.Join(aliases, ", ")+"]\n")
}

// withFleet does what an admin has done before a user reads a guide.
func (rd *reader) withFleet() *reader {
	rd.saveFleet("lab.yml")
	rd.run("berth apply -f lab.yml", "")
	return rd
}

func (rd *reader) follow(page string) {
	content, err := os.ReadFile(berthtest.SourcePath(rd.t, page))
	require.NoError(rd.t, err)
	for i := 0; i < len(rd.swaps); i += 2 {
		require.Contains(rd.t, string(content), rd.swaps[i])
	}
	commands := 0
	for _, block := range fencedBlock.FindAllStringSubmatch(strings.NewReplacer(rd.swaps...).Replace(string(content)), -1) {
		name, language, text := block[1], block[2], block[3]
		switch {
		case language == "console":
			for _, step := range promptLine.Split(text, -1)[1:] {
				command, shown, _ := strings.Cut(step, "\n")
				rd.run(command, shown)
				commands++
			}
		case name != "":
			rd.save(name, text)
		default:
			require.Equal(rd.t, "README.md", page, "this block is neither a file nor a console:\n%s", text)
		}
	}
	require.NotZero(rd.t, commands)
}

func (rd *reader) run(command, shown string) {
	for prefix, standIn := range rd.standIns {
		if strings.HasPrefix(command, prefix) {
			standIn()
			return
		}
	}
	require.Regexp(rd.t, harmlessCommand, command)
	if strings.Contains(command, "# keeps running") {
		process := rd.Spawn(rd.project+"-attached", rd.shell("exec "+command))
		rd.Until(command+" to print\n"+shown, func() bool { return process.Exited() || shows(process.Log(), shown) })
		require.False(rd.t, process.Exited(), command)
		return
	}
	code := 0
	if comment := exitComment.FindStringSubmatch(command); comment != nil {
		code, _ = strconv.Atoi(comment[1])
	}
	var got berthtest.Result
	asShown := func() bool {
		got = rd.Exec(rd.shell(command))
		return got.Code == code && shows(got.Stdout, shown)
	}
	agrees := asShown() || watchingCommand.MatchString(command) && berthtest.Poll(command, asShown) == nil
	rd.t.Logf("$ %s\n%s", command, got.Stdout)
	require.True(rd.t, agrees, "%s exited with %d, and the page shows:\n%s", command, got.Code, shown)
}

// shell prepares a command line whose stderr joins its stdout, as on a terminal.
func (rd *reader) shell(command string) *exec.Cmd {
	cmd := rd.Command("sh", "-c", "exec 2>&1; "+command)
	cmd.Dir = rd.home
	cmd.Env = append(cmd.Env, "HOME="+rd.home, "PATH="+string(rd.Binaries)+":"+os.Getenv("PATH"),
		"BERTH_URL="+rd.URL, "BERTH_TOKEN="+rd.Token, "BERTH_PROJECT="+rd.project)
	if strings.Contains(command, "berth apply") {
		cmd.Stdin = strings.NewReader("y\n")
	}
	return cmd
}

// shows reports whether the shown lines are among those of the output, in order.
func shows(output, shown string) bool {
	pattern := "(?m)"
	for line := range strings.Lines(shown) {
		if words := strings.Fields(regexp.QuoteMeta(line)); len(words) > 0 && words[0] != "…" {
			pattern += `^ *` + strings.ReplaceAll(strings.Join(words, " +"), "…", ".*") + ` *$(?s:.*)`
		}
	}
	return regexp.MustCompile(pattern).MatchString(output)
}

func TestShownOutputIsMatchedByWholeLinesInOrder(t *testing.T) {
	const output = "NAME   STATUS\nlr_1   done (3s)\nlr_2   failed\n"
	require.True(t, shows(output, "NAME STATUS\n…\nlr_2 failed\n"))
	require.True(t, shows(output, "lr_1 done (…)\n"))
	require.False(t, shows(output, "lr_1 done\n"))
	require.False(t, shows(output, "lr_1 … failed\n"))
	require.False(t, shows(output, "lr_2 failed\nNAME STATUS\n"))
}

func TestTheGuidesExamples(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3", "python3")
	testkit.Need(t, "ssh", "openssh-client")
	onOneBerthd(t, berthtest.Start(t, berthtest.Options{}), map[string]func(*testing.T, *berthtest.Rig){
		"README": followReadme,
		"first-run": func(t *testing.T, r *berthtest.Rig) {
			newReader(t, r, "first-run", 2, 2).withFleet().follow("docs/guides/first-run.md")
		},
		"sweeps": func(t *testing.T, r *berthtest.Rig) {
			newReader(t, r, "sweeps", 4).withFleet().follow("docs/guides/sweeps.md")
		},
		"interruption": func(t *testing.T, r *berthtest.Rig) {
			newReader(t, r, "interruption", 1).withFleet().follow("docs/guides/interruption.md")
		},
		"slurm": func(t *testing.T, r *berthtest.Rig) {
			newReader(t, r, "slurm", 2, 2).withFleet().follow("docs/guides/slurm.md")
		},
		"notebooks":  followNotebooks,
		"shared-lab": followSharedLab,
	})
}

func followReadme(t *testing.T, r *berthtest.Rig) {
	rd := newReader(t, r, "readme", 8)
	rd.saveFleet("examples/ssh-fleet.yml")
	rd.save("my-model/train.py", "import os\nos.mkdir('model')\nopen('model/weights', 'w').write(os.environ['CUDA_VISIBLE_DEVICES'])\n")
	rd.standIns = map[string]func(){"go install": func() {}}
	rd.follow("README.md")

	weights, err := os.ReadFile(filepath.Join(rd.home, "model/weights"))
	require.NoError(t, err)
	require.Equal(t, "0,1,2,3,4,5,6,7", string(weights))

	// With no room it waits, and sets itself no limit.
	rd.run("berth fleet drain lab", "")
	rd.run("berth apply -d -f my-model/train.yml", "")
	rd.run("berth ps", "train … pending …")
	rd.run("berth validate -f my-model/train.yml", `"duration": "off"`)
}

// jupyterStandIn prints a link as Jupyter does, and serves the working folder on the port that is its last argument.
const jupyterStandIn = `for port; do :; done
echo "[I ServerApp] http://localhost:$port/lab?token=0"
exec python3 -m http.server --bind 127.0.0.1 "$port"`

func followNotebooks(t *testing.T, r *berthtest.Rig) {
	rd := newReader(t, r, r.Project, 2).withFleet()
	require.NoError(t, rd.hosts[0].Install("jupyter", jupyterStandIn))
	address, err := berthtest.FreeAddress()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(address)
	rd.swaps = []string{"8888", port}
	rd.save("notebooks/analysis.ipynb", "{}")
	rd.follow("docs/guides/notebooks.md")
}

// followSharedLab has a berthd of its own, since the guide restarts it.
func followSharedLab(t *testing.T, _ *berthtest.Rig) {
	r := berthtest.Start(t, berthtest.Options{})
	slack := &inbox{}
	receiver := httptest.NewServer(slack)
	defer receiver.Close()
	rd := newReader(t, r, r.Project, 8, 8)
	rd.swaps = []string{"https://hooks.slack.com", receiver.URL}
	rd.standIns = map[string]func(){"sudo systemctl restart berthd": func() {
		r.Options.ServerYML = cliRead(t, r, "main/server.yml")
		r.Restart()
	}}
	rd.follow("docs/guides/shared-lab.md")
	slack.await(t, "main/ping")
}
