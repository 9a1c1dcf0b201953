package berthtest

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// Config is a configuration, or a part of one, with the keys that its YAML would have.
type Config map[string]any

// Task returns a task's configuration.
func Task(name string, commands ...string) Config {
	return Config{"type": "task", "name": name, "commands": commands}
}

// With returns a copy that has one more key.
func (c Config) With(key string, value any) Config {
	c = maps.Clone(c)
	c[key] = value
	return c
}

// Queued returns a copy that waits for capacity.
func (c Config) Queued() Config {
	return c.With("retry", Config{"on_events": []string{"no-capacity"}, "duration": "2h"})
}

// GPUs returns a copy that asks for GPUs and nothing else.
func (c Config) GPUs(count int) Config { return c.With("resources", Config{"gpu": count}) }

// SSHFleet returns the configuration of a cluster of hosts with a block for each GPU.
func SSHFleet(name string, hosts ...*sshtest.Server) Config {
	entries := make([]Config, len(hosts))
	for i, host := range hosts {
		entries[i] = Config{"hostname": host.Address, "port": host.Port, "internal_ip": host.Address, "user": host.User, "identity_file": host.KeyFile}
	}
	return Config{"type": "fleet", "name": name, "blocks": "auto", "placement": "cluster", "ssh_config": Config{"hosts": entries}}
}

// EventKind is what a job says has happened to it. Any word will do.
type EventKind string

// The events that Hold records.
const (
	Started EventKind = "S"
	Ended   EventKind = "E"
)

// Event is a job's own record, against which berthd's account can be checked.
type Event struct {
	Kind EventKind
	Name string
	At   time.Time
}

// Stamp returns a command that records an event. The shell expands name, which must stay one word.
func (in *Installation) Stamp(kind EventKind, name string) string {
	return fmt.Sprintf(`echo "%s %s $(date +%%s.%%N)" >> '%s'`, kind, name, in.Path("events"))
}

// Gate returns a command that waits for OpenGate, or for the end of the installation.
func (in *Installation) Gate(name string) string {
	return fmt.Sprintf(`until [ -e "%s" ] || [ ! -d '%s' ]; do sleep 0.05; done`, in.Path(name+".go"), in.Dir)
}

// OpenGate lets every job at that gate go on, now and later.
func (in *Installation) OpenGate(name string) error {
	_, err := in.WriteFile(name+".go", "")
	return err
}

// HoldTask returns a task that queues, records Started, prints "held", and at its gate's opening
// prints "released" and records Ended.
func (in *Installation) HoldTask(name string) Config {
	return Task(name, in.Stamp(Started, name), "echo held", in.Gate(name), "echo released", in.Stamp(Ended, name)).Queued()
}

// Events returns, in the order recorded, the events of a kind whose name has the prefix. An empty kind means all.
func (in *Installation) Events(kind EventKind, prefix string) []Event {
	text, _ := os.ReadFile(in.Path("events")) // missing until the first
	var events []Event
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if !strings.HasSuffix(line, "\n") || len(fields) != 3 {
			continue
		}
		whole, fraction, _ := strings.Cut(fields[2], ".")
		seconds, _ := strconv.ParseInt(whole, 10, 64)
		nanos, _ := strconv.ParseInt(fraction, 10, 64) // 0 where date has no %N
		if event := (Event{EventKind(fields[0]), fields[1], time.Unix(seconds, nanos)}); (kind == "" || event.Kind == kind) && strings.HasPrefix(event.Name, prefix) {
			events = append(events, event)
		}
	}
	return events
}

// Starts returns the names of the Started events that have the prefix, in order.
func (in *Installation) Starts(prefix string) []string {
	var names []string
	for _, event := range in.Events(Started, prefix) {
		names = append(names, event.Name)
	}
	return names
}
