package connect

import (
	"context"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
)

// resultDeadline is how long an activity's result may wait for a busy Temporal.
const resultDeadline = time.Minute

// waitLongerForResults outlasts the SDK's 10 s, after which it drops an activity's result without a word. The workflow
// would then wait for the activity's heartbeat to time out, which for a large gang takes minutes.
func waitLongerForResults(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	switch request.(type) {
	case *workflowservice.RespondActivityTaskCompletedRequest, *workflowservice.RespondActivityTaskFailedRequest:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), resultDeadline)
		defer cancel()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
