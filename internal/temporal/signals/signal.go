package signals

import (
	"context"
	"errors"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// ToRun signals a run.
func ToRun[T any](ctx context.Context, c *Client, run store.Run, signal wire.Signal[T], payload T) error {
	err := c.Temporal.SignalWorkflow(ctx, run.WorkflowID, "", string(signal), payload)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return ErrNoWorkflow
	}
	return err
}

// ToBroker signals the broker that serves a project, and starts one if there is none. It looks that up each time, after the
// caller has written to SQL. So if the project has just moved, its new broker has the message or recovers it.
func ToBroker[T any](ctx context.Context, c *Client, project string, signal wire.Signal[T], payload T) error {
	broker, err := c.BrokerOf(ctx, project)
	if err != nil {
		return err
	}
	return toNamedBroker(ctx, c, broker, signal, payload)
}

// Reload has a broker recover from SQL, or end if it has no project left.
func (c *Client) Reload(ctx context.Context, broker string) error {
	return toNamedBroker(ctx, c, broker, wire.Reload, wire.None{})
}

func toNamedBroker[T any](ctx context.Context, c *Client, broker string, signal wire.Signal[T], payload T) error {
	id := wire.BrokerID(broker)
	err := c.Temporal.SignalWorkflow(ctx, id, "", string(signal), payload)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		options := c.options(id, broker, "the queue and leases of "+broker)
		options.Memo = map[string]any{wire.RecordsDecisions: true}
		options.Priority = temporal.Priority{PriorityKey: 1} // every run waits for it, so its tasks go before theirs
		_, err = c.Temporal.SignalWithStartWorkflow(ctx, id, string(signal), payload, options, wire.BrokerWorkflow, wire.BrokerInput{Project: broker})
	}
	return err
}

// Demand writes demands ahead in SQL, from which a new broker recovers, and then signals them.
func (c *Client) Demand(ctx context.Context, db *store.Store, project string, demands []wire.Demand) error {
	if len(demands) == 0 {
		return nil
	}
	if err := db.RecordDemands(ctx, demands); err != nil {
		return err
	}
	for _, demand := range demands {
		if err := c.SignalDemand(ctx, project, demand); err != nil {
			return err
		}
	}
	return nil
}

// SignalDemand passes a replica's demand to its broker. SQL must have it first.
func (c *Client) SignalDemand(ctx context.Context, project string, demand wire.Demand) error {
	signal := wire.Release
	if demand.Request != nil {
		signal = wire.Request
	}
	return ToBroker(ctx, c, project, signal, demand)
}

// ToInstance signals an instance, and starts its workflow if there is none.
func (c *Client) ToInstance(ctx context.Context, instance store.Instance, signal wire.Signal[wire.None]) error {
	options := c.options(instance.WorkflowID, instance.Project, "instance "+instance.Name)
	_, err := c.Temporal.SignalWithStartWorkflow(ctx, instance.WorkflowID, string(signal), wire.None{}, options,
		wire.InstanceWorkflow, wire.InstanceInput{ID: instance.ID})
	return err
}
