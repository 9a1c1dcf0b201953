package host

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Inspect records the owner, or checks it, and detects what the machine has. A host that lacks
// something is not an error: see Facts.Missing.
func (h *Host) Inspect(ctx context.Context, owner Owner) (Facts, error) {
	h.logInAgain()
	var got reply
	err := h.withShell(ctx, func(s *shell) (err error) {
		if got, err = s.call(ctx, script("probe", "inspect")+"pass_host '' "+quote(owner.line())+" && name_owner"); err != nil {
			return err
		}
		if found, _ := got.first("owner"); found != owner.line() {
			return ownedError(found, owner, s.root)
		}
		got, err = s.call(ctx, "(inspect)")
		return err
	})
	if err != nil {
		return Facts{}, err
	}
	facts := readFacts(got)
	heard, err := h.probeAll(ctx, firstLimit, append(gpuProbes(), probe{"docker", "inspect_docker"}, probe{"login", "learn_path"})...)
	if err == nil {
		err = h.findGPUs(ctx, heard, &facts)
	}
	if err != nil {
		return Facts{}, err
	}
	facts.readDocker(heard.answers["docker"], got.all("lacks"))
	if t, ok := h.transport.(*sshTransport); ok {
		t.mu.Lock()
		defer t.mu.Unlock()
		facts.HostKey, facts.JumpHostKey = t.hostKey, t.jumpHostKey
	}
	return facts, nil
}

func readFacts(got reply) Facts {
	text := func(event string) string {
		value, _ := got.first(event)
		return strings.TrimSpace(value)
	}
	f := Facts{
		OS: strings.ToLower(text("os")), Arch: archOf(text("arch")), CPUs: int(number(text("cpus"))),
		MemoryMiB: number(text("memory")) >> 20, Addresses: addressesIn(got.all("addresses")), Pythons: got.all("python"),
	}
	// A machine that is a container shows its host's memory and CPUs.
	if limit := number(text("memory-limit")) >> 20; limit > 0 {
		f.MemoryMiB = min(f.MemoryMiB, limit)
	}
	if quota, period, _ := strings.Cut(text("cpu-limit"), " "); number(quota) > 0 && number(period) > 0 {
		f.CPUs = min(f.CPUs, int((number(quota)+number(period)-1)/number(period)))
	}
	if disk := diskPattern.FindStringSubmatch(text("disk")); disk != nil {
		f.DiskMiB, f.DiskFreeMiB = number(disk[1])>>10, number(disk[2])>>10
	}
	_, f.NVCC = got.first("nvcc")
	_, f.InfiniBand = got.first("infiniband")
	f.LacksForPeers = got.all("lacks-for-peers")
	f.readTools(got.all("lacks"))
	return f
}

var (
	diskPattern = regexp.MustCompile(`\s(\d+)\s+\d+\s+(\d+)\s+\d+%`)
	// bridgePattern matches a line of ip about a bridge for containers, whose address is the same on every host.
	bridgePattern  = regexp.MustCompile(`^\d+: ((docker|podman|cni|virbr|lxcbr|lxdbr)\d+|br-[0-9a-f]{12})\s`)
	addressPattern = regexp.MustCompile(`inet6? (?:addr: ?)?([0-9a-fA-F.:]+)`)
)

func archOf(machine string) Arch {
	switch machine {
	case "x86_64", "amd64":
		return ArchX86
	case "aarch64", "arm64":
		return ArchARM
	}
	return Arch(machine)
}

// addressesIn reads the output of ip, ifconfig or `hostname -I`.
func addressesIn(lines []string) []string {
	var addresses []string
	for _, line := range lines {
		if bridgePattern.MatchString(line) {
			continue
		}
		fields := strings.Fields(line)
		if match := addressPattern.FindStringSubmatch(line); match != nil {
			fields = match[1:]
		}
		for _, field := range fields {
			address, err := netip.ParseAddr(field)
			if err != nil {
				break
			}
			if address.IsGlobalUnicast() && !slices.Contains(addresses, field) {
				addresses = append(addresses, field)
			}
		}
	}
	return addresses
}

func (f *Facts) lacks(name, detail string) {
	f.Missing = append(f.Missing, Missing{Name: name, Detail: detail})
}

func (f *Facts) readDocker(docker answer, lacking []string) {
	if f.Docker = docker.ok(); !f.Docker {
		detail := "install Docker"
		if !docker.absent() {
			detail = dockerFailure(docker)
		}
		f.lacks("docker", "jobs with an image cannot run here: "+detail)
		return
	}
	lines := docker.lines
	f.DockerBridge = slices.Contains(lines, "network bridge")
	if len(f.GPUs) == 0 {
		return
	}
	f.DockerGPU = f.GPUs[0].Vendor == AMD || slices.Contains(lines, "runtime nvidia") ||
		!slices.Contains(lacking, "nvidia-container-runtime-hook") || !slices.Contains(lacking, "nvidia-ctk")
	if !f.DockerGPU {
		f.lacks("nvidia-container-toolkit", "containers cannot use the GPUs: install NVIDIA's container toolkit and restart Docker")
	}
}

func dockerFailure(docker answer) string {
	docker.lines = slices.DeleteFunc(slices.Clone(docker.lines), func(line string) bool { return strings.HasPrefix(line, "version") })
	return docker.failure("docker")
}

func (f *Facts) readTools(lacking []string) {
	for _, tool := range lacking {
		switch tool {
		case "nvidia-container-runtime-hook", "nvidia-ctk": // see readDocker
		case "nvidia-smi", "amd-smi":
			f.lacks(tool, "there is a GPU driver, but its GPUs go unused: put "+tool+" on the PATH of non-interactive logins")
		case "tar", "gzip":
			f.lacks(tool, "jobs with files or a local repo cannot run here: install "+tool)
		case "awk", "find", "sha256sum", "xargs":
			f.lacks(tool, "jobs cannot have files or a repo outside their own folder: install "+tool)
		case "git":
			f.lacks(tool, "repos with a URL cannot be cloned here: install git")
		case "bash":
			f.lacks(tool, "commands run in sh: install bash")
		default:
			f.Missing = append(f.Missing, Missing{Name: tool, Detail: "no job can run here: install " + tool, Required: true})
		}
	}
}

// summary shortens what a failing tool printed.
func summary(lines []string) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(strings.Join(lines, " ")), " "))
}
