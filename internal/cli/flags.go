package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

// flagError adds to an unknown flag what was probably meant.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	if strings.Contains(cmd.Use, "-- COMMAND") && cmd.Flags().NArg() > strings.Count(cmd.Use, "RUN") {
		return usagef("%v; the command and its flags go after --", err)
	}
	if near := nearestFlag(cmd, unknown.GetSpecifiedName()); near != "" {
		return usagef("%v; did you mean --%s?", err, near)
	}
	return usageError{err}
}

// slurmFlags are Berth's names for those of Slurm's options that no spelling would suggest.
var slurmFlags = map[string]string{"time": "max-duration", "partition": "fleet", "gres": "gpu", "job-name": "name", "cpus-per-task": "cpu"}

func nearestFlag(cmd *cobra.Command, written string) (nearest string) {
	if name := slurmFlags[written]; cmd.Flag(name) != nil {
		return name
	}
	least := 1 + len(written)/3
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		distance := levenshtein.ComputeDistance(written, flag.Name)
		if strings.HasPrefix(flag.Name, written) {
			distance = 1
		}
		if distance < least && !flag.Hidden {
			nearest, least = flag.Name, distance
		}
	})
	return nearest
}

// funcValue is a flag that a function reads. Its kind is what help shows for the value.
type funcValue struct {
	kind, initial string
	set           func(string) error
}

func (v funcValue) Type() string          { return v.kind }
func (v funcValue) String() string        { return v.initial }
func (v funcValue) Set(text string) error { return v.set(text) }

// countFlag adds a flag that takes a whole number from least up. The target's value is the default, if it is one.
func countFlag(cmd *cobra.Command, target *int, least int, name, short, usage string) {
	cmd.Flags().VarP(funcValue{"N", onlyIf(*target > 0, strconv.Itoa(*target)), func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < least {
			return errors.New("write a whole number from " + strconv.Itoa(least) + " up")
		}
		return nil
	}}, name, short, usage)
}

// timeFlag adds a flag that takes a time, or how long ago it was.
func timeFlag(cmd *cobra.Command, target *time.Time, name, usage string) {
	cmd.Flags().Var(funcValue{kind: "TIME", set: func(text string) (err error) {
		*target, err = parseTime(text, time.Now())
		return err
	}}, name, usage+", such as 10m (ago), 2026-03-01 or 2026-03-01T09:30:00Z")
}

func parseTime(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	if d, ok := parseDuration(text); ok && !d.IsOff() {
		return now.Add(-d.Std()), nil
	}
	return time.Time{}, errors.New("write how long ago, such as 10m or 7d, or a time, such as 2026-03-01 or 2026-03-01T09:30:00Z")
}

// parseDuration reads a duration with the grammar of configurations, so that flags and files agree.
func parseDuration(text string) (spec.Duration, bool) {
	config, _, err := spec.Parse("", []byte(anyTask), spec.Override{Path: "max_duration", Value: text})
	if err != nil || config.Run.MaxDuration == nil {
		return 0, false
	}
	return *config.Run.MaxDuration, true
}

func fileFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVarP(file, "file", "f", "", "the configuration `FILE`, or - for stdin (default .berth.yml or .dstack.yml)")
	_ = cmd.MarkFlagFilename("file", "yml", "yaml", "json", "sbatch", "slurm", "sh")
}

func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask for confirmation")
}

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print the API's JSON")
}

func jobFlags(cmd *cobra.Command, job *client.JobAddress) {
	job.Replica = anyReplica
	countFlag(cmd, &job.Rank, 0, "job", "", "the node's rank (default 0)")
	countFlag(cmd, &job.Replica, 0, "replica", "", "a service's replica (default a live one)")
}
