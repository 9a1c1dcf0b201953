package embedded

import (
	"context"
	"regexp"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
)

// metadataQuery is how the UI reads a workflow's details.
const metadataQuery = "__temporal_workflow_metadata"

// runLink is a link in a broker's details: a run's ID and replica, and the start of its page's address.
var runLink = regexp.MustCompile(`\[(\w+)/(\d+)\](\(/runs/)`)

// RunNames maps the IDs of runs to their names.
type RunNames func(ctx context.Context, ids []string) (map[string]string, error)

// intercept names the runs in a broker's details on their way to the UI. The broker keeps only IDs, since
// names would halve the queue that its state can hold.
func (lookUp RunNames) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	query, _ := request.(*workflowservice.QueryWorkflowRequest)
	answer, _ := reply.(*workflowservice.QueryWorkflowResponse)
	if err != nil || query.GetQuery().GetQueryType() != metadataQuery {
		return err
	}
	for _, payload := range answer.GetQueryResult().GetPayloads() {
		payload.Data = lookUp.rename(ctx, payload.Data)
	}
	return nil
}

// rename works on JSON, in which neither a link nor a run's name needs escaping.
func (lookUp RunNames) rename(ctx context.Context, details []byte) []byte {
	var ids []string
	for _, link := range runLink.FindAllSubmatch(details, -1) {
		ids = append(ids, string(link[1]))
	}
	names, _ := lookUp(ctx, ids) // the IDs will do while the database is away
	return runLink.ReplaceAllFunc(details, func(text []byte) []byte {
		link := runLink.FindSubmatch(text)
		name, found := names[string(link[1])]
		if !found {
			return text
		}
		if replica := string(link[2]); replica != "0" {
			name += ", replica " + replica
		}
		return []byte("[" + name + "]" + string(link[3]))
	})
}
