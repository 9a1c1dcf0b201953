package activities

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
)

// pulse calls heard in place of each heartbeat.
type pulse struct {
	interceptor.WorkerInterceptorBase
	interceptor.ActivityInboundInterceptorBase
	interceptor.ActivityOutboundInterceptorBase
	heard func(context.Context)
}

func (p *pulse) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	p.ActivityInboundInterceptorBase.Next = next
	return p
}

func (p *pulse) Init(next interceptor.ActivityOutboundInterceptor) error {
	p.ActivityOutboundInterceptorBase.Next = next
	return p.ActivityInboundInterceptorBase.Next.Init(p)
}

func (p *pulse) RecordHeartbeat(ctx context.Context, _ ...any) { p.heard(ctx) }

func TestAnActivityThatEndsDoesNotCancelItsHeartbeat(t *testing.T) {
	listener := &pulse{}
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
	env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{listener}})
	env.RegisterActivityWithOptions(func(ctx context.Context) (cutOff error) {
		beating, end := context.WithCancel(ctx)
		defer end()
		listener.heard = func(inFlight context.Context) {
			end()
			cutOff = inFlight.Err()
		}
		beat(beating, time.Millisecond)
		return cutOff
	}, activity.RegisterOptions{Name: "Brief"})
	_, err := env.ExecuteActivity("Brief")
	require.NoError(t, err)
}

func TestOnlyAnAbandonedActivitysErrorIsBenign(t *testing.T) {
	for cause, benign := range map[error]bool{
		temporal.NewCanceledError(): true, serviceerror.NewNotFound("workflow execution already completed"): true,
		worker.ErrWorkerShutdown: false, context.DeadlineExceeded: false,
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		require.Equal(t, cause, quietIfAbandoned(ctx, cause), "the activity met this error by itself")
		cancel(cause)
		require.NoError(t, quietIfAbandoned(ctx, nil))
		err := quietIfAbandoned(ctx, ctx.Err())
		require.ErrorIs(t, err, context.Canceled, "by which the SDK reports the activity as cancelled")
		failure, wrapped := errors.AsType[*temporal.ApplicationError](err)
		require.Equal(t, benign, wrapped && failure.Category() == temporal.ApplicationErrorCategoryBenign, cause)
	}
}
