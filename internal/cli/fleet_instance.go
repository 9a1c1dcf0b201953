package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

// selection is a fleet, one of its instances, or one GPU of that.
type selection struct {
	fleet string
	api.InstanceRequest
}

func (s *selection) String() string {
	if s.GPU != nil {
		return fmt.Sprintf("GPU %d of %s", *s.GPU, s.Instance)
	}
	return cmp.Or(s.Instance, s.fleet)
}

// holders has one of the selected blocks for each run that holds any. The runs of another project count as one.
func (s *selection) holders(fleet api.Fleet) (held []api.Block) {
	for _, i := range fleet.Instances {
		for _, block := range i.Blocks {
			chosen := (s.Instance == "" || s.Instance == i.Name) && (s.GPU == nil || i.GPUCount > 0 && block.Number == *s.GPU*len(i.Blocks)/i.GPUCount)
			sameRun := func(other api.Block) bool { return other.RunID == block.RunID && other.Run == block.Run }
			if chosen && block.Taken() && !slices.ContainsFunc(held, sameRun) {
				held = append(held, block)
			}
		}
	}
	return held
}

// instanceCommand fills in a selection from its arguments, and then acts.
func (a *app) instanceCommand(use, short string, s *selection, act func(context.Context, *client.Client) error) *cobra.Command {
	cmd := a.remote(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		if s.fleet = args[0]; len(args) > 1 {
			s.Instance = args[1]
		}
		if s.Instance != "" {
			fleet, err := c.Fleet(ctx, s.fleet)
			if err != nil {
				return err
			}
			instance, err := findInstance(fleet, s.Instance)
			if err != nil {
				return err
			}
			s.Instance = instance.Name
		}
		return act(ctx, c)
	})
	cmd.ValidArgsFunction = a.completeFleets
	cmd.Flags().StringVarP(&s.Instance, "instance", "i", "", "only the `INSTANCE` with this name, number or hostname")
	cmd.Flags().BoolP("yes", "y", false, "")
	_ = cmd.Flags().MarkHidden("yes") // nothing is asked, but scripts add it to every fleet command
	return cmd
}

func (s *selection) gpuFlag(cmd *cobra.Command) {
	gpu := new(int)
	countFlag(cmd, gpu, 0, "gpu", "", "only this GPU of the instance, counted from 0, with its block")
	flag := cmd.Flags().Lookup("gpu")
	count := flag.Value
	flag.Value = funcValue{kind: "N", set: func(text string) error {
		s.GPU = gpu
		return count.Set(text)
	}}
}

func (a *app) drainCommand() *cobra.Command {
	var s selection
	var length time.Duration
	var wait bool
	cmd := a.instanceCommand("drain FLEET [INSTANCE]", "Place no new jobs on a fleet, an instance or a GPU, now or later", &s,
		func(ctx context.Context, c *client.Client) error {
			if length > 0 {
				s.Until = cmp.Or(s.At, time.Now()).Add(length)
			}
			if err := a.drain(ctx, c, &s); err != nil || !wait {
				return err
			}
			return a.awaitEmpty(ctx, c, &s)
		})
	s.gpuFlag(cmd)
	cmd.Flags().BoolVar(&s.Evict, "evict", false, "also interrupt the jobs that are running there")
	cmd.Flags().StringVar(&s.Reason, "reason", "", "the `TEXT` that is shown beside it")
	cmd.Flags().Var(funcValue{kind: "TIME", set: func(text string) (err error) {
		if d, ok := parseDuration(text); ok && !d.IsOff() {
			s.At = time.Now().Add(d.Std())
		} else if s.At, err = parseTime(text, time.Now()); err != nil {
			return errors.New("write how long from now, such as 2h, or a time, such as 2031-03-01T08:00:00Z")
		}
		return nil
	}}, "at", "begin a maintenance window then, such as 2h (from now) or \"2031-03-01 08:00\", and evict what is left")
	cmd.Flags().Var(funcValue{kind: "DURATION", set: func(text string) error {
		d, ok := parseDuration(text)
		if !ok || d.IsOff() || d <= 0 {
			return errors.New("write a duration, such as 4h")
		}
		length = d.Std()
		return nil
	}}, "for", "end the window, which begins now unless --at is given, after this long")
	cmd.Flags().BoolVar(&wait, "wait", false, "return only once it is drained and no job is left there")
	return cmd
}

func (a *app) drain(ctx context.Context, c *client.Client, s *selection) error {
	window := !s.At.IsZero() || !s.Until.IsZero()
	if s.Evict || window {
		if err := a.warnOfEviction(ctx, c, s); err != nil {
			return err
		}
	}
	if err := c.ChangeInstances(ctx, s.fleet, client.Drain, s.InstanceRequest); err != nil {
		return err
	}
	if window {
		a.printf("%s closes for %s.", s, maintenance(api.Maintenance{At: cmp.Or(s.At, time.Now()), Until: s.Until}))
	} else {
		a.printf("%s takes no new jobs.%s", s, onlyIf(s.Evict, " Its running jobs are being interrupted."))
	}
	return nil
}

// warnOfEviction names the runs that an eviction ends for good.
func (a *app) warnOfEviction(ctx context.Context, c *client.Client, s *selection) error {
	fleet, err := c.Fleet(ctx, s.fleet)
	if err != nil {
		return err
	}
	var failing []string
	for _, block := range s.holders(fleet) {
		if block.RunID == "" {
			a.notef("This also interrupts %s, which fails unless it retries on interruption.", block.Run)
			continue
		}
		run, err := c.Run(ctx, block.RunID)
		if err != nil {
			return err
		}
		if !run.SurvivesInterruption() {
			failing = append(failing, run.Name)
		}
	}
	if len(failing) > 0 {
		a.notef("Runs that do not retry on interruption will fail%s: %s.", onlyIf(!s.At.IsZero(), " if they last until then"), strings.Join(failing, ", "))
	}
	return nil
}

func (a *app) awaitEmpty(ctx context.Context, c *client.Client, s *selection) error {
	watcher := c.WatchFleet(s.fleet)
	watcher.OnOutage = a.noteOutage
	for {
		fleet, err := watcher.Next(ctx)
		if err != nil {
			return err
		}
		inUse := s.GPU == nil && slices.ContainsFunc(fleet.Instances, func(i api.Instance) bool {
			planned := !i.Drained && !i.Maintenance.At.IsZero()
			// A host whose blocks are free stays busy while a job's files are saved from it.
			return (s.Instance == "" || s.Instance == i.Name) && (planned || i.Status == api.InstanceBusy)
		})
		if !inUse && len(s.holders(fleet)) == 0 {
			a.printf("No job is left on %s.", s)
			return nil
		}
	}
}

func (a *app) undrainCommand() *cobra.Command {
	var s selection
	cmd := a.instanceCommand("undrain FLEET [INSTANCE]", "Let a fleet, an instance or a GPU take jobs again, and overrule its ECC and Xid findings", &s,
		func(ctx context.Context, c *client.Client) error {
			if err := c.ChangeInstances(ctx, s.fleet, client.Undrain, s.InstanceRequest); err != nil {
				return err
			}
			fleet, err := c.Fleet(ctx, s.fleet)
			if err != nil {
				return err
			}
			done := "%s takes jobs again."
			for _, i := range fleet.Instances {
				if (s.Instance == "" || s.Instance == i.Name) && (i.Health.Status == api.Degraded || i.Health.Status == api.Unhealthy) {
					done = "%s is no longer drained."
					a.notef("%s is still %s: %s", i.Name, i.Health.Status, plain(localTimes(i.Health.Message, time.Now())))
				}
			}
			a.printf(done, &s)
			return nil
		})
	s.gpuFlag(cmd)
	return cmd
}

func (a *app) acceptCommand() *cobra.Command {
	return a.recheckCommand(client.Accept, "Take a host as it is now, even with fewer GPUs or without Docker", "Taking %s as it is now.")
}

func (a *app) trustCommand() *cobra.Command {
	return a.recheckCommand(client.Trust, "Accept the changed SSH host key of a fleet's hosts, or of one", "Trusting the host key that %s shows next.")
}

// recheckCommand is for an action after which hosts are inspected again.
func (a *app) recheckCommand(action client.InstanceAction, short, done string) *cobra.Command {
	var s selection
	return a.instanceCommand(string(action)+" FLEET [INSTANCE]", short, &s, func(ctx context.Context, c *client.Client) error {
		if err := c.ChangeInstances(ctx, s.fleet, action, s.InstanceRequest); err != nil {
			return err
		}
		a.printf(done, &s)
		return a.awaitInspected(ctx, c, s.fleet, s.Instance)
	})
}

// findInstance takes an instance's name, number or hostname.
func findInstance(fleet api.Fleet, which string) (api.Instance, error) {
	var names []string
	var found []api.Instance
	for _, i := range fleet.Instances {
		if names = append(names, i.Name); which == i.Name || which == strconv.Itoa(i.Number) || which == i.Hostname {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		return api.Instance{}, fmt.Errorf("%q names %s of %s; choose one of: %s",
			which, plural(len(found), "instance"), fleet.Name, cmp.Or(brief(names, 20), "(it has none)"))
	}
	return found[0], nil
}
