package host

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// checkDeadline bounds a whole check.
const checkDeadline = 20 * time.Second

// minFreeKiB is the least room that the state folder needs. A disk of under a hundred times that needs a hundredth of itself.
const minFreeKiB = 100 << 10

// Expected is what a sound host has.
type Expected struct {
	GPUs   []GPU
	Docker bool
	// Command is the fleet's health_check, if it has one.
	Command string
}

// Checkup is what one check saw.
type Checkup struct {
	Began time.Time
	// Boot differs after the host has restarted.
	Boot string
	// GPUs are the expected ones, under the numbers and IDs that they have now.
	GPUs   []GPU
	Faults []Fault
	// Warnings are what the GPUs' tool printed beside valid answers.
	Warnings []string
}

// checks is what a Host remembers between checks.
type checks struct {
	// turn is held for the length of a check.
	turn sync.Mutex

	mu       sync.Mutex
	stuck    map[string]bool
	expected Expected
	last     Checkup
}

func (c *checks) isStuck(probe string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stuck[probe]
}

func (c *checks) setStuck(probe string, stuck bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stuck == nil {
		c.stuck = map[string]bool{}
	}
	c.stuck[probe] = stuck
}

// LastChecked is when this process last began a check of the host that it saw through, or zero.
func (h *Host) LastChecked() time.Time {
	h.checks.mu.Lock()
	defer h.checks.mu.Unlock()
	return h.checks.last.Began
}

// Check looks for faults, with probes that begin after the call does. Callers that wait for their turn
// together share one check. It fails only if the host does not answer.
func (h *Host) Check(ctx context.Context, expected Expected) (Checkup, error) {
	type result struct {
		Checkup
		err error
	}
	asked, done := time.Now(), make(chan result, 1)
	go func() {
		checkup, err := h.checkInTurn(ctx, expected, asked)
		done <- result{checkup, err}
	}()
	select {
	case r := <-done:
		return r.Checkup, r.err
	case <-ctx.Done():
		return Checkup{}, gaveUp(ctx)
	}
}

func (h *Host) checkInTurn(ctx context.Context, expected Expected, asked time.Time) (Checkup, error) {
	c := &h.checks
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.last.Began.After(asked) && reflect.DeepEqual(c.expected, expected) {
		return c.last, nil
	}
	checkup, err := h.check(ctx, expected)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.expected, c.last = expected, checkup
	}
	return checkup, err
}

func (h *Host) check(ctx context.Context, expected Expected) (Checkup, error) {
	ctx, cancel := context.WithTimeout(ctx, checkDeadline)
	defer cancel()
	checkup, probes := Checkup{Began: time.Now()}, []probe{{"disk", "try_disk"}}
	if expected.Docker {
		probes = append(probes, probe{"docker", "check_docker"})
	}
	if expected.Command != "" {
		probes = append(probes, probe{"health_check", "run_health_check " + quote(expected.Command)})
	}
	if len(expected.GPUs) > 0 {
		probes = append(probes, toolOf(expected.GPUs).probes(expected.GPUs)...)
	}
	heard, err := h.probeAll(ctx, firstLimit, probes...)
	if err != nil {
		return checkup, err
	}
	checkup.Boot = heard.boot
	if detail := diskTrouble(heard.answers["disk"], heard.root); detail != "" {
		checkup.Faults = append(checkup.Faults, Fault{Kind: FaultDisk, Detail: detail})
	}
	if docker := heard.answers["docker"]; !docker.ok() {
		checkup.Faults = append(checkup.Faults, Fault{Kind: FaultDocker, Detail: "Docker is down (" + dockerFailure(docker) + ")"})
	}
	if command := heard.answers["health_check"]; !command.ok() {
		command.lines = lastLine(command.lines)
		checkup.Faults = append(checkup.Faults, Fault{Kind: FaultCommand, Detail: command.failure("health_check")})
	}
	if len(expected.GPUs) > 0 {
		err = h.checkGPUs(ctx, expected.GPUs, heard, &checkup)
	}
	return checkup, err
}

func lastLine(lines []string) []string {
	for _, line := range slices.Backward(lines) {
		if strings.TrimSpace(line) != "" {
			return []string{line}
		}
	}
	return nil
}

func diskTrouble(disk answer, root string) string {
	if figures := diskPattern.FindStringSubmatch(strings.Join(disk.lines, "\n")); figures != nil {
		if size, free := number(figures[1]), number(figures[2]); free < min(minFreeKiB, size/100) {
			return fmt.Sprintf("the disk of %s is full", root)
		}
	}
	switch {
	case disk.hungFor > 0:
		return fmt.Sprintf("a write to the disk of %s hung for %s", root, disk.hungFor)
	case !disk.ok():
		return fmt.Sprintf("%s cannot be written: its disk may be read-only, or over a quota (%s)", root, summary(lastLine(disk.lines)))
	}
	return ""
}
