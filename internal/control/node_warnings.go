package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const cannotReach = "its nodes cannot reach each other with mpirun or ssh"

// nodeWarnings says what will not work for a run on its planned nodes, or if it has none yet, on the hosts that it may get.
func (s *Service) nodeWarnings(ctx context.Context, project string, run *spec.Run, shape *placement.Shape, fleets []placement.Fleet, planned []placement.Node) ([]string, error) {
	manyGPUs := slices.ContainsFunc(planned, func(n placement.Node) bool { return len(n.GPUs) > 1 })
	if shape.Nodes() == 1 && !manyGPUs {
		return nil, nil
	}
	instances, err := s.Store.Instances(ctx, project)
	if err != nil {
		return nil, err
	}
	var warnings []string
	if len(planned) > 0 {
		nodes := map[string]placement.Node{}
		for _, node := range planned {
			nodes[node.Host] = node
		}
		instances = slices.DeleteFunc(instances, func(i store.Instance) bool { return nodes[i.ID].Host == "" })
		warnings = slices.Concat(sliceWarning(instances, nodes), addressWarning(instances))
	}
	if shape.Nodes() > 1 {
		warnings = append(warnings, sshWarnings(run, shape, fleets, instances)...)
	}
	return warnings, nil
}

func sliceWarning(instances []store.Instance, nodes map[string]placement.Node) []string {
	for _, i := range instances {
		if gpus, count := i.Facts.V.GPUs, len(nodes[i.ID].GPUs); count > 1 && len(gpus) > 0 && gpus[0].MIG {
			return []string{fmt.Sprintf("it gets %d MIG slices of %s, and with most drivers a process can use only one: start a process for each", count, i.Name)}
		}
	}
	return nil
}

func addressWarning(instances []store.Instance) []string {
	names := map[string]string{}
	for _, i := range instances {
		if other, taken := names[i.InternalIP]; taken {
			return []string{fmt.Sprintf("%s: %s and %s both have the address %s; give each host its internal_ip", cannotReach, other, i.Name, i.InternalIP)}
		}
		names[i.InternalIP] = i.Name
	}
	return nil
}

// sshWarnings covers what a gang's jobs need in order to run an sshd each.
func sshWarnings(run *spec.Run, shape *placement.Shape, fleets []placement.Fleet, instances []store.Instance) (warnings []string) {
	var lacking []string
	inImage := run.Image != ""
	for _, i := range instances {
		at := slices.IndexFunc(fleets, func(f placement.Fleet) bool { return f.Name == i.Fleet })
		if at < 0 || !fleets[at].Cluster || i.Leaving() || len(shape.Fleets) > 0 && !slices.Contains(shape.Fleets, i.Fleet) {
			continue
		}
		machine := inventory.Host(i).Host
		switch how, err := launch.On(shape, &machine, &fleets[at]); {
		case err != nil: // it will not run there
		case how.Mode != launch.Direct && how.Mode != launch.Venv:
			inImage = true
		case len(i.Facts.V.LacksForPeers) > 0:
			lacking = append(lacking, i.Name+" lacks "+strings.Join(i.Facts.V.LacksForPeers, " and "))
		}
	}
	if len(lacking) > 3 {
		lacking = append(lacking[:3], fmt.Sprintf("so do %d more", len(lacking)-3))
	}
	if len(lacking) > 0 {
		warnings = append(warnings, cannotReach+" where OpenSSH is missing: "+strings.Join(lacking, ", ")+"; install it, and apply the fleet again")
	}
	switch {
	case !inImage || !launch.UsesSSH(run):
	case shape.Runtime.NonRoot:
		warnings = append(warnings, cannotReach+" unless the image has ssh, sshd and an account for "+run.User+", since only root can install them")
	default:
		warnings = append(warnings, cannotReach+" unless the image has ssh and sshd, or runs as root and can install them with its package manager")
	}
	return warnings
}
