package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/berth-run/berth/activities/backend"
)

const instanceNotFound = "InvalidInstanceID.NotFound"

func (b *Backend) machineOf(r *region, instance types.Instance) backend.Machine {
	machine := backend.Machine{
		ID: sdk.ToString(instance.InstanceId), Region: r.name, State: backend.Booting,
		SSHHost: sdk.ToString(instance.PublicIpAddress), SSHPort: 22, SSHUser: defaultUser, InternalIP: sdk.ToString(instance.PrivateIpAddress),
	}
	if !b.options.public() {
		machine.SSHHost = machine.InternalIP
	}
	if instance.Placement != nil {
		machine.Zone = sdk.ToString(instance.Placement.AvailabilityZone)
	}
	for _, tag := range instance.Tags {
		switch sdk.ToString(tag.Key) {
		case nameTag:
			machine.Name = sdk.ToString(tag.Value)
		case userTag:
			machine.SSHUser = sdk.ToString(tag.Value)
		}
	}
	if reason := instance.StateReason; reason != nil {
		code := sdk.ToString(reason.Code)
		machine.Message, machine.Interrupted = sdk.ToString(reason.Message), code == "Server.SpotInstanceTermination" || code == "Server.SpotInstanceShutdown"
	}
	if instance.State == nil {
		return machine
	}
	switch instance.State.Name {
	case types.InstanceStateNameRunning:
		if machine.SSHHost != "" {
			machine.State = backend.Running
		}
	case types.InstanceStateNameStopping, types.InstanceStateNameStopped:
		machine.State = backend.Failed
	case types.InstanceStateNameShuttingDown:
		machine.State = backend.Deleting
	case types.InstanceStateNameTerminated:
		machine.State = backend.Gone
	}
	return machine
}

// describe follows every page.
func (b *Backend) describe(ctx context.Context, r *region, input *ec2.DescribeInstancesInput) ([]backend.Machine, error) {
	var machines []backend.Machine
	for pages := ec2.NewDescribeInstancesPaginator(r.ec2, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		if page.Reservations == nil { // the SDK reads an empty or foreign body as an empty list
			return nil, backend.Errorf(backend.Transient, "the reply has no list of instances")
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				machines = append(machines, b.machineOf(r, instance))
			}
		}
	}
	return machines, nil
}

// Get describes an instance.
func (b *Backend) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	machines, err := b.describe(ctx, b.region(ref.Region), &ec2.DescribeInstancesInput{InstanceIds: []string{ref.ID}})
	switch {
	case err != nil && errorCode(err) != instanceNotFound:
		return backend.Machine{}, b.classify(err)
	case len(machines) == 0:
		return backend.Machine{ID: ref.ID, Region: ref.Region, State: backend.Gone}, nil
	}
	return machines[0], nil
}

// List searches the filter's region, or else every configured one. If some fail, it returns the others' machines with the error.
func (b *Backend) List(ctx context.Context, selector backend.Filter) ([]backend.Machine, error) {
	return inRegions(b, b.regionsOf(selector), func(r *region) ([]backend.Machine, error) {
		return b.describe(ctx, r, &ec2.DescribeInstancesInput{MaxResults: sdk.Int32(1000), Filters: []types.Filter{
			named(selector), filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped"),
		}})
	})
}

// Delete terminates an instance.
func (b *Backend) Delete(ctx context.Context, ref backend.Ref) error {
	_, err := b.region(ref.Region).ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{ref.ID}})
	if errorCode(err) == instanceNotFound {
		return nil
	}
	return b.classify(err)
}
