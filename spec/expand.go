package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/shellword"
)

// SecretNames returns the secrets that the run refers to, sorted.
func (r Run) SecretNames() []string {
	var names []string
	r.rewrite(func(s site, _, text string) string {
		for _, ref := range references(text) {
			if ref.kind == refSecret && s.allows(refSecret) {
				names = append(names, ref.name)
			}
		}
		return text
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// Bind is the client's pass. It returns a copy in which bare env names have their values from
// lookupEnv, such as os.LookupEnv, and ${{ run.args }} is args, quoted for a shell. The error is a
// Problems, for names that are not set and for arguments that no command takes.
func (c Config) Bind(args []string, lookupEnv func(name string) (string, bool)) (Config, error) {
	var problems Problems
	bind := func(env Env) Env {
		env = maps.Clone(env)
		for _, name := range env.bareNames() {
			if value, ok := lookupEnv(name); ok {
				env[name] = new(escapeReferences(value))
			} else {
				problems = append(problems, Problem{Path: "env." + name, Message: name + " is not set in your environment",
					Fix: fmt.Sprintf("export it, or pass -e %s=VALUE", name)})
			}
		}
		return env
	}
	argsUsed := false
	if c.Run != nil {
		c.Run = new(c.Run.rewrite(func(_ site, _, text string) string {
			return substitute(text, "$"+referenceOpen, func(ref reference) string {
				if ref.kind != refArgs {
					return ref.source
				}
				argsUsed = true
				return escapeReferences(shellword.Join(args...))
			})
		}))
		c.Run.Env = bind(c.Run.Env)
	} else if c.Fleet != nil {
		c.Fleet = new(*c.Fleet)
		c.Fleet.Env = bind(c.Fleet.Env)
	}
	if len(args) > 0 && !argsUsed {
		problems = append(problems, Problem{Path: "commands", Message: "arguments were given, but no command takes them",
			Fix: "put ${{ run.args }} in a command"})
	}
	return c, problems.orNil()
}

func (e Env) bareNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(name string) bool { return e[name] != nil })
}

// maxExpansion bounds what references add to a run, since each may repeat a long value.
const maxExpansion = 4 * MaxSize

// JobContext is what the server knows when it starts one job of a run.
type JobContext struct {
	// Secrets holds the project's secrets by name.
	Secrets map[string]string
	// FleetEnv is added to the run's env, which wins where both have a name.
	FleetEnv Env
	// NodeIPs holds the address of each rank.
	NodeIPs []string
	Rank    int
}

// Expand is the server's pass. It returns a copy of the run with every reference replaced, to be
// used and never stored or expanded again. A ${{ run.args }} that no client bound is empty. The
// error is a Problems, naming each missing secret, variable or address.
func (r Run) Expand(job JobContext) (Run, error) {
	if len(job.FleetEnv) > 0 {
		env := maps.Clone(job.FleetEnv)
		maps.Copy(env, r.Env)
		r.Env = env
	}
	var problems Problems
	ranks, room := r.ranks(), maxExpansion
	var expand rewriter
	expand = func(s site, path, text string) string {
		return substitute(text, referenceOpen, func(ref reference) string {
			if !s.allows(ref.kind) || room < 0 || len(problems) >= maxProblems {
				return ref.source
			}
			value, err := r.resolve(ref, job, ranks)
			if room -= len(value); room < 0 {
				err = errors.New("the run's references expand to more than 4 MiB")
			}
			if err != nil {
				problems = append(problems, Problem{Path: path, Message: err.Error()})
			} else if ref.kind == refEnv {
				value = expand(inEnv, path, value)
			}
			return value
		})
	}
	expanded := r.rewrite(expand)
	if len(problems) == 0 {
		values := expanded.Env.Values()
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if why := longVariable(name, values[name]); why != "" {
				problems = append(problems, Problem{Path: "env." + name, Message: why, Fix: longVariableFix})
			}
		}
	}
	return expanded, problems.orNil()
}

func (r Run) resolve(ref reference, job JobContext, ranks rankTable) (string, error) {
	switch ref.kind {
	case refSecret:
		if value, ok := job.Secrets[ref.name]; ok {
			return value, nil
		}
		return "", fmt.Errorf("the project has no secret %[1]s; add it with: berth secret set %[1]s", ref.name)
	case refEnv:
		if value := r.Env[ref.name]; value != nil {
			return *value, nil
		}
		return "", fmt.Errorf("env has no value for %s", ref.name)
	case refRank:
		return strconv.Itoa(job.Rank), nil
	case refNodeIP:
		if rank, ok := ranks.rank(ref.group, ref.node); ok && rank < len(job.NodeIPs) {
			return job.NodeIPs[rank], nil
		}
		return "", errors.New("no address is known for " + ref.source)
	}
	return "", nil
}

// rankTable holds the first rank of each group, and then the number of ranks.
type rankTable []int

func (r Run) ranks() rankTable {
	table := rankTable{0}
	for i, group := range r.NodeGroups() {
		table = append(table, table[i]+group.Nodes)
	}
	return table
}

// rank returns the rank of a group's node, if there is such a node.
func (t rankTable) rank(group, node int) (int, bool) {
	if group+1 >= len(t) {
		return 0, false
	}
	return t[group] + node, t[group]+node < t[group+1]
}
