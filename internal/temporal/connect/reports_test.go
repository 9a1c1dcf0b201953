package connect

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/berth-run/berth/internal/sleep"
)

func TestOnlyResultsAndHeartbeatsOutwaitABusyTemporal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := func(request any, busyFor time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			return waitLongerForReports(ctx, "", request, nil, nil, func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
				return sleep.For(ctx, busyFor)
			})
		}
		require.NoError(t, send(&workflowservice.RespondActivityTaskCompletedRequest{}, 30*time.Second))
		require.NoError(t, send(&workflowservice.RespondActivityTaskFailedRequest{}, 30*time.Second))
		require.NoError(t, send(&workflowservice.RecordActivityTaskHeartbeatRequest{}, 30*time.Second))
		require.ErrorIs(t, send(&workflowservice.RespondActivityTaskCompletedRequest{}, time.Hour), context.DeadlineExceeded)
		require.ErrorIs(t, send(&workflowservice.SignalWorkflowExecutionRequest{}, 30*time.Second), context.DeadlineExceeded)
	})
}
