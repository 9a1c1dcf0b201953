package connect

import (
	"context"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
)

// reportDeadline is how long an activity's result or heartbeat may wait for a busy Temporal.
const reportDeadline = time.Minute

// waitLongerForReports outlasts the SDK's own deadlines. At its deadline the SDK drops a result without a word, and cancels an
// activity whose heartbeat is late. And a write that is cut off makes Temporal reload its shard, which stalls every workflow.
func waitLongerForReports(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	switch request.(type) {
	case *workflowservice.RespondActivityTaskCompletedRequest, *workflowservice.RespondActivityTaskFailedRequest,
		*workflowservice.RecordActivityTaskHeartbeatRequest:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), reportDeadline)
		defer cancel()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
