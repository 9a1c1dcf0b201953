// Package app is what a signed-in user can do. The JSON API and the pages both call it, so each
// rule of access, and each entry in the audit trail, is written once.
//
// Its errors are refusals or spec.Problems where the caller is at fault.
package app

import (
	"context"
	"io"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// App is the installation, before anybody has signed in.
type App struct {
	Store          *store.Store
	Control        Control
	Outputs        Outputs
	TemporalEnv    api.TemporalEnv
	MaxUploadBytes int64
}

var _ Control = (*control.Service)(nil)

// Control is what the app uses of control.Service, which checks no rights.
type Control interface {
	Submit(ctx context.Context, project string, actor control.Actor, config *spec.Run, idempotencyKey string) (store.Run, error)
	SubmitAll(ctx context.Context, project string, actor control.Actor, configs []*spec.Run, idempotencyKey string) ([]store.Run, error)
	Rerun(ctx context.Context, run store.Run, failedOnly bool) (*spec.Run, error)
	Update(ctx context.Context, run store.Run, actor control.Actor, config *spec.Run) error
	Stop(ctx context.Context, run store.Run, actor control.Actor, abort bool) error
	Restart(ctx context.Context, run store.Run) error
	RetryNow(ctx context.Context, run store.Run) error
	SetPriority(ctx context.Context, run store.Run, actor control.Actor, priority int) error
	SetHeld(ctx context.Context, run store.Run, actor control.Actor, held bool) error
	DeleteRun(ctx context.Context, run store.Run) error
	Why(ctx context.Context, run store.Run) (api.Why, error)
	Queue(ctx context.Context, project string, offset, limit int) (api.Queue, error)
	Plan(ctx context.Context, project string, actor control.Actor, config spec.Config, maxOffers int) (api.Plan, error)
	PlanAll(ctx context.Context, project string, actor control.Actor, configs []spec.Config, maxOffers int) ([]api.Plan, error)
	Offers(ctx context.Context, project string, config *spec.Run, maxOffers int) (api.Plan, error)
	FindJob(ctx context.Context, run store.Run, query store.JobQuery) (store.Job, error)
	Logs(ctx context.Context, run store.Run, query control.LogQuery, w io.Writer) error
	ApplyFleet(ctx context.Context, project string, config *spec.Fleet) error
	DeleteFleet(ctx context.Context, project, name string, instanceNumbers []int) error
	Drain(ctx context.Context, project, fleet string, request api.InstanceRequest) error
	Undrain(ctx context.Context, project, fleet string, request api.InstanceRequest) error
	Accept(ctx context.Context, project, fleet, instance string) error
	TrustHostKey(ctx context.Context, project, fleet, instance string) error
	Policy(ctx context.Context, project string) (api.Policy, error)
	ApplyPolicy(ctx context.Context, project string, config *spec.Policy) (api.Policy, error)
	Budgets(ctx context.Context, project string) ([]api.Budget, error)
	Share(ctx context.Context, project string) (api.Share, error)
	Pools(ctx context.Context) ([]api.Pool, error)
	ApplyPool(ctx context.Context, config *spec.Pool) (api.Pool, error)
	DeletePool(ctx context.Context, name string) (api.Pool, error)
	ApplyVolume(ctx context.Context, project string, actor control.Actor, config *spec.VolumeConfig) error
	DeleteVolume(ctx context.Context, volume store.Volume, actor control.Actor) error
	HostByID(ctx context.Context, instanceID string) (*host.Host, error)
	Healthy(ctx context.Context) error
}
