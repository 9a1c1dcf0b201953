package job

import (
	"cmp"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/shellword"
	"github.com/berth-run/berth/spec"
)

// firstMasterPort is torchrun's default. Each block of the master's host has the next, so gangs that share it do not collide.
const firstMasterPort = 29500

func (p *plan) addresses() []string {
	addresses := make([]string, len(p.order.Nodes))
	for rank, node := range p.order.Nodes {
		addresses[rank] = cmp.Or(p.ips[node.InstanceID], "127.0.0.1")
	}
	return addresses
}

// environment is Berth's variables, then the fleet's and the run's, then those of hooks. The later wins.
func (p *plan) environment() map[string]string {
	order, addresses, gpus := p.order, p.addresses(), 0
	for _, node := range order.Nodes {
		gpus += len(node.GPUs)
	}
	env := map[string]string{
		"BERTH_ATTEMPT":     strconv.Itoa(order.Attempt),
		"BERTH_REPLICA":     strconv.Itoa(order.Replica),
		"BERTH_MASTER_PORT": strconv.Itoa(firstMasterPort + order.Nodes[0].Blocks[0]),
		// Otherwise torchrun kills its workers 30 seconds into a stop.
		"TORCH_ELASTIC_SHUTDOWN_TIMEOUT": strconv.Itoa(graceSeconds(p.config.StopDurationOrDefault())),
	}
	for suffix, value := range map[string]string{
		"RUN_NAME":       p.run.Name,
		"RUN_ID":         p.run.ID,
		"JOB_ID":         order.ID(),
		"REPO_ID":        repoID(p.config),
		"NODE_RANK":      strconv.Itoa(order.Rank),
		"NODES_NUM":      strconv.Itoa(len(order.Nodes)),
		"MASTER_NODE_IP": addresses[0],
		"NODES_IPS":      strings.Join(addresses, "\n"),
		"GPUS_PER_NODE":  strconv.Itoa(len(p.node().GPUs)),
		"GPUS_NUM":       strconv.Itoa(gpus),
	} {
		env["DSTACK_"+suffix], env["BERTH_"+suffix] = value, value
	}
	if p.config.Type == spec.TypeService && !placement.ChoosesPort(p.config) {
		env["BERTH_PORT"] = strconv.Itoa(p.config.Port)
	}
	for _, repo := range p.config.Repos {
		if repo.Commit != "" { // the host sets that of a clone
			env["BERTH_GIT_COMMIT"] = repo.Commit
		}
	}
	maps.Copy(env, p.config.Env.Values())
	maps.Copy(env, order.Env)
	return env
}

// longestGrace stands for no limit. Python cannot wait for more than 24 days at once.
const longestGrace = 21 * 24 * time.Hour

func graceSeconds(grace spec.Duration) int {
	if grace.IsOff() || grace.Std() > longestGrace {
		return int(longestGrace.Seconds())
	}
	return int(math.Ceil(grace.Std().Seconds()))
}

// repoID is a repo's URL without credentials, or the hash of its upload.
func repoID(config *spec.Run) string {
	if len(config.Repos) == 0 {
		return "none"
	}
	repo := config.Redacted().Repos[0]
	return cmp.Or(repo.URL, repo.Upload)
}

// hostfile gives each node a slot for each of its GPUs, or one if it has none.
func (p *plan) hostfile() string {
	var lines strings.Builder
	for rank, address := range p.addresses() {
		lines.WriteString(address + " slots=" + strconv.Itoa(max(len(p.order.Nodes[rank].GPUs), 1)) + "\n")
	}
	return lines.String()
}

// shellWords joins words so that a shell reads each as it is.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellword.Quote(word)
	}
	return strings.Join(quoted, " ")
}
