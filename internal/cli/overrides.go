package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/spec"
)

// anyTask is the least configuration that flags can be applied to.
const anyTask = `{"type": "task", "commands": ["true"]}`

// keyFlag is a flag that sets a key of the configuration, in the file's own grammar.
type keyFlag struct {
	name, short, key string
	kind, usage      string // kind is empty for a flag that takes no value
	// alone is the value that the flag has when it is given none.
	alone string
	// commas lets one value list several.
	commas bool
	// local says that the value is a path on this machine.
	local   bool
	choices []string
}

// offerFlags pick and order machines. apply and offer share them, so that both list the same.
var offerFlags = []keyFlag{
	{name: "gpu", key: "resources.gpu", kind: "SPEC", usage: "GPUs, such as 2, H100 or A100,H100:80GB:2..8"},
	{name: "cpu", key: "resources.cpu", kind: "SPEC", usage: "CPUs, such as 8.. or arm:8"},
	{name: "memory", key: "resources.memory", kind: "RANGE", usage: "memory, such as 64GB.."},
	{name: "disk", key: "resources.disk", kind: "RANGE", usage: "disk, such as 200GB.."},
	{name: "backend", short: "b", key: "backends", kind: "NAME", commas: true, usage: "only this backend (repeatable)"},
	{name: "region", short: "r", key: "regions", kind: "NAME", usage: "only this region (repeatable)"},
	{name: "zone", key: "availability_zones", kind: "NAME", commas: true, usage: "only this availability zone (repeatable)"},
	{name: "instance-type", key: "instance_types", kind: "NAME", usage: "only this instance type (repeatable)"},
	{name: "fleet", key: "fleets", kind: "NAME", commas: true, usage: "only this fleet (repeatable)"},
	{name: "spot", key: "spot_policy", alone: "spot", usage: "only spot machines"},
	{name: "on-demand", key: "spot_policy", alone: "on-demand", usage: "only on-demand machines"},
	{name: "spot-auto", key: "spot_policy", alone: "auto", usage: "both spot and on-demand machines"},
	{name: "spot-policy", key: "spot_policy", kind: "POLICY", usage: "spot, on-demand or auto", choices: []string{"spot", "on-demand", "auto"}},
	{name: "max-price", key: "max_price", kind: "DOLLARS", usage: "the most that a machine may cost an hour"},
	{name: "offer-order", key: "offer_order", kind: "ORDER", usage: "recommended, price or score", choices: []string{"recommended", "price", "score"}},
	{name: "min-reliability", key: "min_reliability", kind: "SHARE", usage: "the least reliability of a marketplace's host, from 0 to 1"},
	{name: "min-score", key: "min_score", kind: "SCORE", usage: "the least score of a marketplace's host"},
	{name: "min-download-mbps", key: "min_download_mbps", kind: "MBPS", usage: "the least download speed of a marketplace's host"},
	{name: "min-cuda", key: "min_cuda", kind: "VERSION", usage: "the least CUDA version of a marketplace's host"},
}

var retryChoices = []string{"always", "no-capacity", "never"}

// applyFlags are the rest of what apply can override.
var applyFlags = []keyFlag{
	{name: "name", short: "n", key: "name", kind: "NAME", usage: "the name of the run or fleet"},
	{name: "env", short: "e", key: "env", kind: "KEY[=VALUE]", usage: "set a variable, or pass on yours (repeatable)"},
	{name: "port", short: "p", key: "ports", kind: "[LOCAL:]PORT", usage: "forward a port while attached (repeatable)"},
	{name: "priority", key: "priority", kind: "N", usage: "from 0 to 100; higher goes first"},
	{name: "tag", key: "tags", kind: "KEY=VALUE", usage: "add a tag (repeatable)"},
	{name: "instance", key: "instances", kind: "NAME", commas: true, usage: "only this existing instance (repeatable)"},
	{name: "max-duration", key: "max_duration", kind: "DURATION", usage: "stop an attempt that runs longer than this"},
	{name: "idle-duration", key: "idle_duration", kind: "DURATION", usage: "give a rented machine back once it has idled this long"},
	{name: "rent-after", key: "rent_after", kind: "DURATION", usage: "wait this long for existing machines before renting"},
	{name: "reuse", short: "R", key: "creation_policy", alone: "reuse", usage: "use existing machines only, and rent none"},
	{name: "retry", key: "retry", kind: "WHEN", alone: "true", choices: retryChoices,
		usage: "retry whatever goes wrong for up to 1h; or =always, =no-capacity (wait, but rerun no failure), =never"},
	{name: "no-retry", key: "retry", alone: "false", usage: "neither wait for capacity nor rerun"},
	{name: "retry-duration", key: "retry.duration", kind: "DURATION", usage: "how long to wait for the next start, or off"},
	{name: "repo", short: "P", key: "repos", kind: "PATH|URL[:DIR]", local: true, usage: "send this folder, or have the host clone this URL"},
	{name: "repo-branch", key: "repos.branch", kind: "BRANCH", usage: "the repo's branch"},
	{name: "repo-hash", key: "repos.hash", kind: "HASH", usage: "the repo's commit"},
	{name: "no-repo", key: "repos", usage: "leave out the configuration's repo"},
}

// overrides collects the key flags of a command line.
type overrides struct {
	profile string
	given   []givenFlag
}

type givenFlag struct {
	spec.Override
	flag string
}

func (o *overrides) register(cmd *cobra.Command, flags []keyFlag) {
	for _, f := range flags {
		flag := cmd.Flags().VarPF(funcValue{kind: cmp.Or(f.kind, "bool"), initial: onlyIf(f.kind == "", "false"), set: func(text string) error {
			return o.set(f, text)
		}}, f.name, f.short, f.usage)
		if f.kind == "" || f.alone != "" {
			flag.NoOptDefVal = "true"
		}
		if !f.local {
			_ = cmd.RegisterFlagCompletionFunc(f.name, choices(f.choices...))
		}
	}
}

func (o *overrides) registerProfile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.profile, "profile", "", "take defaults from the profile with this `NAME` in .berth/profiles.yml or .dstack/profiles.yml")
}

func (o *overrides) set(f keyFlag, text string) error {
	values := []string{text}
	switch {
	case f.kind == "":
		if on, err := strconv.ParseBool(text); err != nil || !on {
			return errors.New("it takes no value")
		}
		values[0] = f.alone
	case text == "": // an unset shell variable must not lift a limit such as --max-price
		return errors.New("it is empty")
	case f.commas:
		values = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	case f.key == "repos":
		values[0] = repoFromHere(text)
	}
	for _, value := range values {
		next := givenFlag{spec.Override{Path: f.key, Value: value}, f.name}
		if i := slices.IndexFunc(o.given, next.contradicts); i >= 0 {
			return fmt.Errorf("it contradicts --%s; give only one of them", o.given[i].flag)
		}
		o.given = append(o.given, next)
	}
	return nil
}

func (g givenFlag) contradicts(other givenFlag) bool {
	switchesOff := func(parent, child givenFlag) bool {
		return strings.HasPrefix(parent.flag, "no-") && strings.HasPrefix(child.Path, parent.Path+".")
	}
	return g.Path == other.Path && g.flag != other.flag && g.Value != other.Value || switchesOff(g, other) || switchesOff(other, g)
}

// list puts a key before those inside it, whatever the order of the flags.
func (o *overrides) list() []spec.Override {
	var list []spec.Override
	for _, g := range o.given {
		list = append(list, g.Override)
	}
	slices.SortStableFunc(list, func(a, b spec.Override) int { return cmp.Compare(a.Path, b.Path) })
	return list
}

// nameFlags names the flag in each problem that is not in the file.
func (o *overrides) nameFlags(err error) error {
	problems, _ := errors.AsType[spec.Problems](err)
	for i, problem := range problems {
		longest := 0
		for _, g := range o.given {
			rest, inside := strings.CutPrefix(problem.Path, g.Path)
			if problem.Line == 0 && inside && len(g.Path) > longest && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				problems[i].File, longest = "--"+g.flag, len(g.Path)
			}
		}
	}
	return err
}

var remoteRepo = regexp.MustCompile(`^([a-z+]+://|[^/:]+@[^/:]+:)`)

// repoFromHere makes a relative --repo start from the current folder, and not the configuration's.
func repoFromHere(repo string) string {
	if remoteRepo.MatchString(repo) || strings.HasPrefix(repo, "~") {
		return repo
	}
	local, inJob, mapped := strings.Cut(repo, ":")
	if absolute, err := filepath.Abs(local); err == nil {
		local = absolute
	}
	return local + onlyIf(mapped, ":"+inJob)
}

// configure reads a file's configurations, of which there is one unless it is a pipeline, with their profile and flags.
func (a *app) configure(src source, o *overrides) ([]spec.Config, error) {
	profile, err := a.loadProfile(src.dir, o.profile)
	if err != nil {
		return nil, err
	}
	configs, err := a.parse(src, profile, o.list()...)
	return configs, o.nameFlags(err)
}
