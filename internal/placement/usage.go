package placement

import (
	"math"
	"time"
)

// StartCharge is the least time for which a lease counts while it lasts, so that blocks which come free together are shared out.
const StartCharge = 10 * time.Minute

// PastUse is the GPU time of an owner's leases that have ended, as it counted at a moment. An owner without a user is a
// whole project, and has only its time on a pool's shared fleets.
type PastUse struct {
	Project    string    `json:"project"`
	User       string    `json:"user,omitempty"`
	GPUSeconds float64   `json:"gpu_seconds"`
	At         time.Time `json:"at"`
}

// Owner is whose use it is.
func (u *PastUse) Owner() Owner { return Owner{Project: u.Project, User: u.User} }

// Decayed is what is left of some GPU time after a while.
func Decayed(gpuSeconds float64, age, halfLife time.Duration) float64 {
	return gpuSeconds * math.Exp2(-max(age, 0).Seconds()/halfLife.Seconds())
}

// Accrued is what holding some GPUs for a time counts for at the end of that time.
func Accrued(gpus int, held, halfLife time.Duration) float64 {
	whole := float64(gpus) * halfLife.Seconds() / math.Ln2
	return whole - Decayed(whole, held, halfLife)
}
