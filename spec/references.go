package spec

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A reference is written ${{ name }}. One more $ in front makes it literal text. Configurations keep
// that escape until Expand, the last pass, so nothing that was substituted is read as a reference.
const (
	referenceOpen  = "${{"
	referenceClose = "}}"
)

type referenceKind int

const (
	refUnknown referenceKind = iota
	refSecret
	refEnv
	refArgs
	refRank
	refNodeIP
)

type reference struct {
	kind        referenceKind
	source      string // as written, with its braces
	name        string // of a secret or variable
	group, node int
}

var (
	namedReference  = regexp.MustCompile(`^(secrets|env)\.([A-Za-z0-9_][A-Za-z0-9_-]*)$`)
	nodeIPReference = regexp.MustCompile(`^groups\[(\d{1,6})\]\.nodes\[(\d{1,6})\]\.IP_ADDRESS$`)
	plainWord       = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)
)

func parseReference(source string) reference {
	ref := reference{source: source}
	body, closed := strings.CutSuffix(strings.TrimPrefix(source, referenceOpen), referenceClose)
	if !closed {
		return ref
	}
	body = strings.TrimSpace(body)
	switch body {
	case "run.args":
		ref.kind = refArgs
	case "dstack.node_rank", "dstack.job_num", "berth.node_rank":
		ref.kind = refRank
	}
	if m := namedReference.FindStringSubmatch(body); m != nil {
		ref.kind, ref.name = refSecret, m[2]
		if m[1] == "env" {
			ref.kind = refEnv
		}
	} else if m := nodeIPReference.FindStringSubmatch(body); m != nil {
		ref.kind = refNodeIP
		ref.group, _ = strconv.Atoi(m[1]) // the pattern lets only short numbers through
		ref.node, _ = strconv.Atoi(m[2])
	}
	return ref
}

// substitute replaces each reference in text, and each escaped opening with escaped.
func substitute(text, escaped string, replace func(reference) string) string {
	if !strings.Contains(text, referenceOpen) {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, referenceOpen)
		if !found {
			return out.String() + text
		}
		if literal, ok := strings.CutSuffix(before, "$"); ok {
			out.WriteString(literal + escaped)
			text = after
			continue
		}
		end := len(text)
		if i := strings.Index(after, referenceClose); i >= 0 {
			end -= len(after) - i - len(referenceClose)
		}
		out.WriteString(before + replace(parseReference(text[len(before):end])))
		text = text[end:]
	}
}

func references(text string) []reference {
	var found []reference
	substitute(text, "", func(ref reference) string {
		found = append(found, ref)
		return ""
	})
	return found
}

func escapeReferences(text string) string {
	return strings.ReplaceAll(text, referenceOpen, "$"+referenceOpen)
}

// site is a kind of place where references may stand.
type site int

const (
	inCommand site = iota
	inEnv
	inCredential // registry_auth and probes
	inVolume
)

func (s site) allows(kind referenceKind) bool {
	switch kind {
	case refSecret:
		return s == inEnv || s == inCredential
	case refEnv:
		return s == inCredential
	case refArgs:
		return s == inCommand
	case refNodeIP, refRank:
		return s == inCommand || s == inEnv || s == inVolume && kind == refRank
	}
	return false
}

type rewriter func(s site, path, text string) string

// rewrite returns a copy of the run in which every text that may hold references went through f.
func (r Run) rewrite(f rewriter) Run {
	commands := func(path string, list []string) []string {
		list = slices.Clone(list)
		for i := range list {
			list[i] = f(inCommand, index(path, i), list[i])
		}
		return list
	}
	r.Env = r.Env.rewrite(f)
	r.Commands, r.Init = commands("commands", r.Commands), commands("init", r.Init)
	r.Groups, r.Volumes, r.Probes = slices.Clone(r.Groups), slices.Clone(r.Volumes), slices.Clone(r.Probes)
	for i := range r.Groups {
		r.Groups[i].Commands = commands(index("groups", i)+".commands", r.Groups[i].Commands)
	}
	for i := range r.Volumes {
		r.Volumes[i].InstancePath = f(inVolume, index("volumes", i)+".instance_path", r.Volumes[i].InstancePath)
	}
	if auth := r.RegistryAuth; auth != nil {
		r.RegistryAuth = &RegistryAuth{
			Username: f(inCredential, "registry_auth.username", auth.Username),
			Password: f(inCredential, "registry_auth.password", auth.Password),
		}
	}
	for i := range r.Probes {
		p, path := &r.Probes[i], index("probes", i)
		p.URL, p.Body = f(inCredential, path+".url", p.URL), f(inCredential, path+".body", p.Body)
		p.Headers = slices.Clone(p.Headers)
		for j := range p.Headers {
			p.Headers[j].Value = f(inCredential, index(path+".headers", j)+".value", p.Headers[j].Value)
		}
	}
	return r
}

func (e Env) rewrite(f rewriter) Env {
	e = maps.Clone(e)
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if value := e[name]; value != nil {
			e[name] = new(f(inEnv, "env."+name, *value))
		}
	}
	return e
}

func index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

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
				return escapeReferences(shellJoin(args))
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

func shellJoin(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if !plainWord.MatchString(arg) {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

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
	var expand rewriter
	expand = func(s site, path, text string) string {
		return substitute(text, referenceOpen, func(ref reference) string {
			if !s.allows(ref.kind) {
				return ref.source
			}
			value, err := r.resolve(ref, job)
			if err != nil {
				problems = append(problems, Problem{Path: path, Message: err.Error()})
			} else if ref.kind == refEnv {
				value = expand(inEnv, path, value)
			}
			return value
		})
	}
	expanded := r.rewrite(expand)
	return expanded, problems.orNil()
}

func (r Run) resolve(ref reference, job JobContext) (string, error) {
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
		if rank, ok := r.rank(ref.group, ref.node); ok && rank < len(job.NodeIPs) {
			return job.NodeIPs[rank], nil
		}
		return "", errors.New("no address is known for " + ref.source)
	}
	return "", nil
}

// rank returns the rank of a group's node, if there is such a node.
func (r Run) rank(group, node int) (int, bool) {
	groups := r.NodeGroups()
	if group >= len(groups) || node >= groups[group].Nodes {
		return 0, false
	}
	for _, earlier := range groups[:group] {
		node += earlier.Nodes
	}
	return node, true
}
