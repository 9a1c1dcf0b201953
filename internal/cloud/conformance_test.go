package cloud_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/spec"
)

func runOn(machine backend.Machine, command string) (string, error) {
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil {
		return "", err
	}
	client, err := ssh.Dial("tcp", net.JoinHostPort(machine.SSHHost, strconv.Itoa(machine.SSHPort)),
		&ssh.ClientConfig{User: machine.SSHUser, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	out, err := session.Output(command)
	return string(out), err
}

func TestFromOfferToDeletion(t *testing.T) {
	const slow = 100 * time.Millisecond
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{SSH: true, HiddenFor: slow, BootTime: 2 * slow, SSHDelay: slow, DeleteTime: slow})
		offer := r.request.Offer
		assert.Equal(t, "1 nvidia H100 80 $1", fmt.Sprintf("%d %s %s %g $%g", offer.GPUCount, offer.GPUVendor, offer.GPUName, offer.GPUMemoryGB, offer.Price))
		assert.Equal(t, provider == cloud.RunPod || provider == cloud.VastAI, offer.Container)

		created := r.mustAcquire()
		assert.Equal(t, created.ID, r.mustAcquire().ID, "a repeat finds the same machine, hidden or not")
		machine, err := r.market.AwaitAddress(r.ctx, r.rental, nil)
		require.NoError(t, err)
		require.Equal(t, backend.Running, machine.State)
		assert.Equal(t, r.rental.Name, machine.Name)
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			out, err := runOn(machine, "nvidia-smi -L")
			require.NoError(t, err)
			assert.Contains(t, out, "H100")
		}, patience, 50*time.Millisecond)

		r.release()
		assert.Empty(t, r.Machines())
		assert.Len(t, r.History(), 1)
		require.NoError(t, r.backend.Delete(r.ctx, machine.Ref()), "deleting what is gone succeeds")
		machine, err = r.market.Status(r.ctx, r.rental)
		require.NoError(t, err)
		assert.Equal(t, backend.Gone, machine.State)
		_, err = r.acquire()
		require.ErrorIs(t, err, cloud.ErrReleased)
	})
}

func TestErrorsAreSorted(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		for fault, want := range map[cloudtest.Fault]backend.ErrorKind{
			cloudtest.SoldOut: backend.NoCapacity, cloudtest.OverQuota: backend.Quota, cloudtest.BadKey: backend.Auth,
			cloudtest.Throttle: backend.Unavailable, cloudtest.ServerError: backend.Transient, cloudtest.Drop: backend.Transient,
			cloudtest.EmptyReply: backend.Transient,
		} {
			r.FailAlways(cloudtest.Create, fault)
			before := r.Calls(cloudtest.Create)
			_, err := r.backend.Create(r.ctx, r.request.CreateRequest)
			require.Error(t, err, fault)
			assert.Equal(t, want, backend.KindOf(err), "%s: %v", fault, err)
			assert.Contains(t, err.Error(), string(provider))
			assert.NotContains(t, err.Error(), cloudtest.Secret)
			if want == backend.Transient && provider != cloud.AWS {
				assert.Equal(t, before+1, r.Calls(cloudtest.Create), "%s: a create without a token is never repeated", fault)
			}
		}
		r.FailAlways(cloudtest.List, cloudtest.BadKey)
		_, err := r.backend.List(r.ctx, backend.Filter{})
		assert.Equal(t, backend.Auth, backend.KindOf(err))
	})
}

func TestListFollowsPages(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		r.Plant("notebook") // on Vast.ai, its ports are in another form
		for i := range 7 {
			r.Plant("berth-" + strconv.Itoa(i))
		}
		machines, err := r.backend.List(r.ctx, backend.Filter{Prefix: "berth-"})
		require.NoError(t, err)
		require.Len(t, machines, 7)
		for _, machine := range machines {
			assert.Equal(t, backend.Running, machine.State)
			assert.True(t, net.ParseIP(machine.SSHHost).IsLoopback(), machine.SSHHost)
		}
	})
}

func TestAFailedLookIsNeverAbsence(t *testing.T) {
	faults := []cloudtest.Fault{cloudtest.EmptyReply, cloudtest.ProxyNotFound, cloudtest.ServerError, cloudtest.BadKey, cloudtest.Drop}
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		r.plantForeign()
		machine := r.mustAcquire()
		for _, fault := range faults {
			if provider != cloud.Lambda { // the others fail on the second page
				r.Fail(cloudtest.List, cloudtest.None)
			}
			for _, op := range []cloudtest.Op{cloudtest.List, cloudtest.Get, cloudtest.Delete} {
				r.FailAlways(op, fault)
			}
			found, err := r.backend.List(r.ctx, backend.Filter{})
			require.Error(t, err, fault)
			assert.Empty(t, found, fault)
			_, err = r.backend.Get(r.ctx, machine.Ref())
			require.Error(t, err, fault)
			require.Error(t, r.market.Release(r.ctx, r.rental), fault)
		}
		assert.Contains(t, r.billed(), machine.ID)
	})
}

func TestReclaimedMachine(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		hasSpot := provider == cloud.AWS || provider == cloud.VastAI
		shape := oneGPU()
		shape.Selector.SpotPolicy = spec.SpotAuto
		r.choose(shape)
		require.Equal(t, hasSpot, r.request.Offer.Spot)
		created := r.mustAcquire()
		require.Equal(t, hasSpot, r.Machines()[0].Spot)
		if hasSpot {
			assert.InDelta(t, 0.5, r.request.Offer.Price, 1e-9)
		}

		r.Reclaim(created.ID)
		machine, err := r.market.AwaitAddress(r.ctx, r.rental, nil)
		require.NoError(t, err)
		assert.NotEqual(t, backend.Running, machine.State)
		assert.Equal(t, provider != cloud.RunPod, machine.Interrupted)
		r.release()
		assert.Empty(t, r.Machines())
	})
}

func TestRateLimitsHoldAtAnotherEndpoint(t *testing.T) {
	sideBySide(t, []cloud.Type{cloud.VastAI, cloud.Lambda}, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		config := r.Config()
		config.RateFactor = 0.01 // so that no pause of the test's own can outlast the gap
		paced, err := marketOf(t, config).Backend(project, string(provider))
		require.NoError(t, err)
		require.NoError(t, paced.Delete(r.ctx, backend.Ref{ID: "1"}))
		ctx, cancel := context.WithTimeout(r.ctx, 200*time.Millisecond)
		defer cancel()
		assert.Equal(t, backend.Unavailable, backend.KindOf(paced.Delete(ctx, backend.Ref{ID: "1"})))
		assert.Equal(t, 1, r.Calls(cloudtest.Delete))
	})
}

func TestCheck(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{
			SSH: true, Offers: []cloudtest.Offer{{Number: 1, GPUs: 1, Price: 1, SoldOut: true}, {Number: 2, GPUs: 1, Price: 2}},
			OnAttach: func(v cloudtest.Volume, m cloudtest.Machine, path string) {
				assert.NoError(t, m.Host.Install("lsblk", "echo nvme0n1 vol0root; echo nvme1n1 "+v.Serial))
				assert.NoError(t, m.Host.Install("findmnt", `[ "$4" = '`+path+`' ] && echo fuse`))
			},
		})
		var out bytes.Buffer
		require.NoError(t, cloud.Check(r.ctx, r.Config(), false, &out))
		assert.Contains(t, out.String(), "$1.0000 an hour")
		assert.Zero(t, r.Calls(cloudtest.Create))

		r.Fail(cloudtest.Delete, cloudtest.BadKey)
		require.NoError(t, cloud.Check(r.ctx, r.Config(), true, &out), out.String())
		assert.Contains(t, out.String(), "H100")
		assert.Contains(t, out.String(), "is gone")
		var spot []bool
		for _, m := range r.History() {
			spot = append(spot, m.Spot)
		}
		assert.Equal(t, map[cloud.Type][]bool{cloud.AWS: {false, true, false}, cloud.Lambda: {false}, cloud.RunPod: {false, false}, cloud.VastAI: {false, true}}[provider], spot)
		assert.Contains(t, out.String(), cmp.Or(map[cloud.Type]string{
			cloud.AWS: "the machine has the volume: nvme1n1\naws: the volume is detached", cloud.RunPod: "the machine has the volume: fuse",
		}[provider], "volume: not checked"))
		assert.Empty(t, r.Volumes())
		assert.Empty(t, r.Machines())
		assert.Contains(t, out.String(), map[cloud.Type]string{
			cloud.AWS: "POST / RunInstances: HTTP 500 ×", cloud.Lambda: "data.ip:string", cloud.RunPod: "DELETE /pods/ID: HTTP 401 ×1", cloud.VastAI: "instances.ports:object",
		}[provider])

		r.FailAlways(cloudtest.Create, cloudtest.OverQuota)
		r.Fail(cloudtest.Create, cloudtest.ServerError)
		err := cloud.Check(r.ctx, r.Config(), true, &out)
		require.Error(t, err)
		for _, private := range []string{cloudtest.Secret, "123456789012", "user/owner", "127."} {
			assert.NotContains(t, out.String()+err.Error(), private)
		}

		r.FailAlways(cloudtest.List, cloudtest.BadKey)
		assert.Equal(t, backend.Auth, backend.KindOf(cloud.Check(r.ctx, r.Config(), true, &out)))
	})
}

func TestCheckFailsOnAVolumeThatTheMachineLacks(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{SSH: true})
		config := r.Config()
		config.SpotPolicy = spec.SpotOnDemand
		require.ErrorContains(t, cloud.Check(r.ctx, config, true, io.Discard), "volume: the provider gave the volume to the machine, which does not show it")
		assert.Empty(t, r.Machines())
		assert.Empty(t, r.Volumes())
	})
}

func TestARegistryLoginReachesThoseWhoPullImages(t *testing.T) {
	for provider, want := range map[cloud.Type]string{cloud.RunPod: `"registry":`, cloud.VastAI: "-u user-1 -p registry-password"} {
		r := newRig(t, provider, cloudtest.Options{})
		r.mustAcquire()
		assert.Contains(t, r.Machines()[0].Request, want)
	}
}
