// Bench measures Berth on this machine, and Slurm beside it where that is installed.
// docs/performance.md gives the method and the figures.
//
//	go run ./internal/testkit/bench [-bin DIR] [-flags BERTHD-FLAGS] [-postgres] [SCENARIO...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

var scenarios = map[string]func(*bench) error{
	"local":   (*bench).local,
	"slurm":   (*bench).slurm,
	"ssh":     (*bench).ssh,
	"queue":   (*bench).queue,
	"wide":    (*bench).wide,
	"restart": (*bench).restart,
	"full":    (*bench).full,
	"log":     (*bench).log,
	"counts":  (*bench).counts,
	"sweep":   (*bench).sweep,

	"outputs":       (*bench).outputs,
	"small-outputs": (*bench).smallOutputs,
}

// bench holds what every scenario starts from.
type bench struct {
	binaries berthtest.Binaries
	// serverFlags are added to berthd's.
	serverFlags []string
	// postgres gives each berthd a PostgreSQL server of its own.
	postgres bool
}

func main() {
	bin := flag.String("bin", "", "a folder that holds berth and berthd (default: build them)")
	serverFlags := flag.String("flags", "", "further flags for berthd, such as --debug-listen=127.0.0.1:6060")
	postgres := flag.Bool("postgres", false, "run berthd on PostgreSQL, with every commit synced")
	flag.Parse()
	b := &bench{binaries: berthtest.Binaries(*bin), serverFlags: strings.Fields(*serverFlags), postgres: *postgres}
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) (err error) {
	all := slices.Sorted(maps.Keys(scenarios))
	if len(names) == 0 {
		names = all
	}
	for _, name := range names {
		if scenarios[name] == nil {
			return fmt.Errorf("there is no scenario %q; choose from %s", name, strings.Join(all, ", "))
		}
	}
	if b.binaries == "" {
		dir, err := os.MkdirTemp("", "berth-bench")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if b.binaries, err = berthtest.Build(dir); err != nil {
			return err
		}
	}
	for _, name := range names {
		fmt.Println(name)
		if failed := scenarios[name](b); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failed))
		}
	}
	return err
}

func report(what, format string, args ...any) {
	fmt.Printf("  %-46s %s\n", what, fmt.Sprintf(format, args...))
}
