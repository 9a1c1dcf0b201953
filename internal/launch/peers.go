package launch

import (
	"regexp"
	"slices"

	"github.com/berth-run/berth/spec"
)

var sshUsers = regexp.MustCompile(`(^|[^\w.-])(mpirun|mpiexec|horovodrun|deepspeed|pdsh|ssh|scp)\b|_MPI_HOSTFILE\b`)

// UsesSSH reports whether a gang's commands name a program that reaches the other nodes over SSH.
func UsesSSH(run *spec.Run) bool {
	return sshUsers.MatchString(run.Entrypoint) || slices.ContainsFunc(run.NodeGroups(), func(group spec.Group) bool {
		return slices.ContainsFunc(group.Commands, sshUsers.MatchString)
	})
}
