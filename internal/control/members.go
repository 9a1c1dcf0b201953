package control

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// member is one of the team's own hosts, as its fleet lists it.
type member struct {
	target     host.Target
	internalIP string
	blocks     int
}

func targetOf(h spec.Host) host.Target {
	return host.Target{
		Hostname: h.Hostname, Address: h.Address, Port: h.Port, User: h.User, PrivateKey: h.SSHKey, Certificates: h.SSHCert,
		Jump: jumpOf(h.ProxyJump), StateDir: h.StateDir,
	}
}

func jumpOf(j *spec.ProxyJump) *host.Target {
	if j == nil {
		return nil
	}
	return &host.Target{
		Hostname: j.Hostname, Address: j.Address, Port: j.Port, User: j.User, PrivateKey: j.SSHKey, Certificates: j.SSHCert,
		Jump: jumpOf(j.ProxyJump),
	}
}

func blocksOf(blocks spec.Blocks) int {
	if blocks == spec.BlocksAuto {
		return placement.AutoBlocks
	}
	return max(int(blocks), 1)
}

// address identifies a host within its fleet. It includes the user, since a host's state is in that user's home.
func address(target host.Target) string {
	text := target.User + "@" + net.JoinHostPort(target.Hostname, strconv.Itoa(cmp.Or(target.Port, 22)))
	if target.Jump != nil {
		return text + " via " + address(*target.Jump)
	}
	return text
}

// setMembers adds, removes and re-detects hosts until the fleet has those listed.
func (s *Service) setMembers(e *store.FleetEdit, members []member) error {
	var numbers []int
	for _, instance := range e.Instances {
		numbers = append(numbers, instance.Number)
		pinned, err := s.Store.Target(instance)
		if err != nil {
			return err
		}
		listed := slices.IndexFunc(members, func(m member) bool { return address(m.target) == address(pinned) })
		if listed < 0 {
			err = remove(e, instance)
		} else {
			err = s.redetect(e, instance, pinned, members[listed])
			members = slices.Delete(members, listed, listed+1)
		}
		if err != nil {
			return err
		}
	}
	number := 0
	for _, m := range members {
		for slices.Contains(numbers, number) {
			number++
		}
		id, fleet := store.NewID(), e.Fleet
		name := fleet.Name + "-" + strconv.Itoa(number)
		instance := store.Instance{
			ID: id, Project: fleet.Project, Fleet: fleet.Name, Number: number, Name: name, Hostname: m.target.Hostname,
			WorkflowID: wire.InstanceID(fleet.Project, name, id), CreatedAt: store.Now(),
		}
		if err := s.saveMember(e, instance, m, "Added: "+m.target.Hostname); err != nil {
			return err
		}
		number++
	}
	return nil
}

func (s *Service) redetect(e *store.FleetEdit, instance store.Instance, pinned host.Target, m member) error {
	if instance.Leaving() {
		return refusal.New(refusal.Conflict, "%s is still being removed from the fleet: apply it again in a moment", instance.Hostname)
	}
	if m.blocks != instance.BlocksWanted {
		if err := e.RefuseIfBusy(instance, "change the blocks of"); err != nil {
			return err
		}
	}
	if m.target.StateDir != pinned.StateDir {
		const what = "change the state_dir of"
		if err := cmp.Or(e.RefuseIfBusy(instance, what), e.RefuseIfCollecting(instance, what)); err != nil {
			return err
		}
	}
	m.target = m.target.Pinned(pinned.HostKeys()...)
	return s.saveMember(e, instance, m, "")
}

func (s *Service) saveMember(e *store.FleetEdit, instance store.Instance, m member, event string) error {
	instance.Status, instance.Message, instance.InternalIP, instance.BlocksWanted = api.InstanceProvisioning, "", m.internalIP, m.blocks
	if err := s.Store.SetTarget(&instance, m.target); err != nil {
		return err
	}
	return e.Save(instance, event)
}
