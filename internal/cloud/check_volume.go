package cloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/shellword"
)

const (
	// checkVolumeGB is the least that every provider sells.
	checkVolumeGB = 10
	checkMount    = "/berth-check"
)

// rentWithVolume makes a volume, shows that a machine of the offer gets it, and deletes both. It writes nothing on the volume.
func (c checker) rentWithVolume(ctx context.Context, offer backend.Offer) error {
	rental := c.rental("berth-check-vol-"+shorten(rand.Text(), 16), offer.Region)
	c.say("making a volume of %d GB in %s as %s; if this command is killed, delete that volume yourself", checkVolumeGB, offer.Region, rental.Name)
	return c.giveBack(ctx, rental, c.market.ReleaseVolume, c.useVolume(ctx, rental, offer))
}

func (c checker) useVolume(ctx context.Context, rental Rental, offer backend.Offer) error {
	var volume backend.Volume
	err := c.retry(ctx, func(ctx context.Context) (err error) {
		volume, err = c.market.AcquireVolume(ctx, rental, backend.VolumeRequest{Zone: offer.Zone, SizeGB: checkVolumeGB})
		return err
	})
	if backend.KindOf(err) == backend.Invalid { // not every data centre has volumes
		return backend.Errorf(backend.NoCapacity, "%w", err)
	}
	if err != nil {
		return err
	}
	c.say("the volume is ready, at $%.4f an hour", volume.Price)
	request := backend.CreateRequest{Offer: offer}
	if c.provider.volumeKind() == Network {
		request.Volumes = []backend.Mount{{VolumeID: volume.ID, Path: checkMount}}
		return c.rent(ctx, request, func(ctx context.Context, host checkHost) error {
			return c.awaitVolume(ctx, host, "findmnt -no FSTYPE --mountpoint "+checkMount)
		})
	}
	request.Offer.Zone = volume.Zone
	return c.rent(ctx, request, func(ctx context.Context, host checkHost) error { return c.useDisk(ctx, host, volume) })
}

func (c checker) useDisk(ctx context.Context, host checkHost, volume backend.Volume) error {
	ref := VolumeRef{Project: checkProject, Backend: c.provider.name, Ref: volume.Ref()}
	if err := c.retry(ctx, func(ctx context.Context) error {
		_, err := c.market.AttachVolume(ctx, ref, host.ID)
		return err
	}); err != nil {
		return fmt.Errorf("attach the volume: %w", err)
	}
	seen := c.awaitVolume(ctx, host, "lsblk -dno NAME,SERIAL | awk -v serial="+shellword.Quote(volume.Serial)+" '$2 == serial { print $1 }'")
	forceAt := time.Now().Add(2 * time.Minute)
	if err := c.retry(ctx, func(ctx context.Context) error { return c.market.DetachVolume(ctx, ref, host.ID, forceAt) }); err != nil {
		return errors.Join(seen, fmt.Errorf("detach the volume: %w", err))
	}
	c.say("the volume is detached")
	return seen
}

// awaitVolume repeats a command for about a minute, until it prints how the machine sees the volume.
func (c checker) awaitVolume(ctx context.Context, host checkHost, command string) error {
	looks := 0
	return c.repeat(ctx, func() (bool, error) {
		looks++
		said, err := host.run(ctx, command+" || true")
		switch {
		case err != nil:
		case said == "":
			err = errors.New("the provider gave the volume to the machine, which does not show it")
		default:
			c.say("the machine has the volume: %s", said)
		}
		return looks < 12, err
	})
}
