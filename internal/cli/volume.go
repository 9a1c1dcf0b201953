package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func (a *app) volumeCommand() *cobra.Command {
	list := liveView(a, "list", "List volumes, and who has them",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Volume], error) {
			return c.Volumes(ctx)
		},
		func(p *page, volumes api.List[api.Volume]) { drawVolumes(p, volumes.Items...) })
	get := view(a, "get NAME", "Show one volume",
		func(ctx context.Context, c *client.Client, args []string) (api.Volume, error) {
			return c.Volume(ctx, args[0])
		}, drawVolume)
	var yes, detach bool
	remove := a.remote("delete NAME", "Delete a volume with its data, or forget one that Berth did not make", func(ctx context.Context, c *client.Client, args []string) error {
		return a.deleteVolume(ctx, c, args[0], yes, detach)
	})
	yesFlag(remove, &yes)
	remove.Flags().BoolVarP(&detach, "detach", "d", false, "do not wait for the provider to confirm it")
	get.ValidArgsFunction, remove.ValidArgsFunction = a.completeVolumes, a.completeVolumes
	cmd := group("volume", "List and delete named volumes; apply makes them", list, get, remove)
	cmd.Aliases = []string{"volumes"}
	return cmd
}

func (a *app) completeVolumes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		if len(args) > 0 {
			return nil
		}
		volumes, _ := c.Volumes(ctx)
		for _, volume := range volumes.Items {
			names = append(names, volume.Name)
		}
		return names
	})
}

func volumeSize(v api.Volume) string { return onlyIf(v.SizeGB > 0, fmt.Sprintf("%dGB", v.SizeGB)) }

func volumePrice(v api.Volume) string {
	return onlyIf(v.Price > 0, fmt.Sprintf("$%.2f a month", v.MonthlyPrice()))
}

func volumeAttachment(v api.Volume) string {
	return onlyIf(v.Attachment != "", v.Instance+onlyIf(v.Attachment != api.Attached, " ("+string(v.Attachment)+")"))
}

func drawVolumes(p *page, volumes ...api.Volume) {
	t := newTable("NAME", "STATUS", "BACKEND", "PLACE", "SIZE", "PRICE", "INSTANCE", "RUNS", "MESSAGE")
	for _, v := range volumes {
		t.add(v.Name, string(v.Status), v.Backend, cmp.Or(v.Zone, v.Region), volumeSize(v), volumePrice(v), volumeAttachment(v), brief(v.Runs, 3), v.Message)
	}
	p.tableOr(t, "No volumes. Apply a file with `type: volume` to make one.")
}

func drawVolume(p *page, v api.Volume) {
	var f facts
	f.add("Name", v.Name)
	f.add("Status", joinNonEmpty(": ", string(v.Status), v.Message))
	f.add("Kind", v.Kind+onlyIf(v.External, ", not made by Berth"))
	f.add("Place", v.Backend+" "+cmp.Or(v.Zone, v.Region))
	f.add("Volume ID", v.VolumeID)
	f.add("Size", volumeSize(v))
	f.add("Price", volumePrice(v))
	f.add("Instance", volumeAttachment(v))
	f.add("Runs", brief(v.Runs, 8))
	f.add("Created", clock(v.CreatedAt)+" by "+v.CreatedBy)
	if v.CleanupAt != nil {
		f.add("Deleted if unused until", clock(*v.CleanupAt))
	}
	p.table(&f.table)
}

func (f *facts) addVolume(v spec.VolumeConfig) {
	f.add("Place", v.Backend+" "+cmp.Or(v.AvailabilityZone, v.Region))
	f.add("Size", onlyIf(v.VolumeID == "", v.Size.String()))
	f.add("Existing volume", v.VolumeID)
	f.add("Auto cleanup", onlyIf(v.AutoCleanupDuration > 0, "deleted with its data once unused for "+v.AutoCleanupDuration.String()))
}

func (f *facts) addMounts(run spec.Run) {
	for _, mount := range run.NamedMounts() {
		f.add("Volume", strings.ReplaceAll(string(mount.Name), ",", " or ")+" at "+mount.Path)
	}
}

func (j *application) applyVolume(ctx context.Context) error {
	if j.plan.Refusal != "" {
		return errors.New(j.plan.Refusal)
	}
	config, verb := j.submission.Config, "Create"
	if j.plan.Action == api.ActionUpdate {
		verb = "Update"
	} else if config.Volume.VolumeID != "" {
		verb = "Register"
	}
	if err := j.confirm(ctx, j.yes || j.plan.Action == api.ActionUnchanged, verb+" the volume "+config.Name()+"?"); err != nil {
		return err
	}
	volume, err := j.client.ApplyVolume(ctx, config)
	if err == nil && !j.detach {
		volume, err = j.awaitVolume(ctx, j.client, volume, api.VolumeCreating)
	}
	switch {
	case err != nil:
		return err
	case j.asJSON:
		err = printJSON(j.app, volume)
	default:
		p := j.newPage()
		drawVolumes(p, volume)
		err = j.show(p)
	}
	if err == nil && volume.Status == api.VolumeFailed {
		return fmt.Errorf("volume %s could not be had: %s", volume.Name, plain(volume.Message))
	}
	return err
}

// awaitVolume returns once a volume has left a status, and meanwhile passes on what holds it up.
func (a *app) awaitVolume(ctx context.Context, c *client.Client, volume api.Volume, status api.VolumeStatus) (api.Volume, error) {
	watcher := c.WatchVolume(volume.Name)
	watcher.OnOutage = a.noteOutage
	for told := ""; ; {
		now, err := watcher.Next(ctx)
		if ctx.Err() != nil {
			a.notef("berthd carries on with the volume; see `berth volume -w`.")
		}
		if err != nil || now.ID != volume.ID || now.Status != status {
			return now, err
		}
		if now.Message != told && now.Message != "" {
			a.notef("%s: %s", now.Name, now.Message)
		}
		told = now.Message
	}
}

func (a *app) deleteVolume(ctx context.Context, c *client.Client, name string, yes, detach bool) error {
	volume, err := c.Volume(ctx, name)
	if err != nil {
		return err
	}
	question, done := "Delete the volume "+name+" and all of its data?", "Deleted the volume "+name+"."
	if volume.External {
		stays := " It stays at " + volume.Backend + " with its data."
		question, done = "Forget the volume "+name+"?"+stays, "Forgot the volume "+name+"."+stays
	}
	if err := a.confirm(ctx, yes, question); err != nil {
		return err
	}
	if err := c.DeleteVolume(ctx, volume); err != nil {
		return err
	}
	if detach {
		done = "Removing the volume " + name + "."
	} else if _, err := a.awaitVolume(ctx, c, volume, api.VolumeDeleting); err != nil && client.Status(err) != http.StatusNotFound {
		return err
	}
	a.printf("%s", done)
	return nil
}
