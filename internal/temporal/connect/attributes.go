package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/wire"
)

// SearchAttributes returns the attributes that Berth's workflows set, by name.
func SearchAttributes() map[string]enums.IndexedValueType {
	types := map[string]enums.IndexedValueType{}
	for _, key := range []temporal.SearchAttributeKey{wire.ProjectAttribute, wire.UserAttribute, wire.StatusAttribute, wire.PriorityAttribute} {
		types[key.GetName()] = key.GetValueType()
	}
	return types
}

// EnsureSearchAttributes registers those that the namespace lacks. An error means that workflows
// must not set them: the cluster would refuse every workflow task that did.
func EnsureSearchAttributes(ctx context.Context, c client.Client, namespace string) error {
	if queryable(ctx, c, namespace) == nil {
		return nil
	}
	// Someone else may be adding the same ones, so only the outcome counts.
	if err := addSearchAttributes(ctx, c, namespace); err != nil {
		if queryable(ctx, c, namespace) == nil {
			return nil
		}
		return err
	}
	// The cluster's caches take a while to learn of them.
	for {
		err := queryable(ctx, c, namespace)
		if err == nil || sleep.For(ctx, 250*time.Millisecond) != nil {
			return err
		}
	}
}

func addSearchAttributes(ctx context.Context, c client.Client, namespace string) error {
	wanted := SearchAttributes()
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		_, err := c.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace:        namespace,
			SearchAttributes: map[string]enums.IndexedValueType{name: wanted[name]},
		})
		if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !exists {
			return fmt.Errorf("add the search attribute %s: %w", name, err)
		}
	}
	return nil
}

// queryable asks in a way that needs no operator's rights, which Temporal Cloud does not give.
func queryable(ctx context.Context, c client.Client, namespace string) error {
	var terms []string
	for name, kind := range SearchAttributes() {
		if kind == enums.INDEXED_VALUE_TYPE_INT {
			terms = append(terms, name+" = 0")
		} else {
			terms = append(terms, name+" = 'none'")
		}
	}
	_, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: namespace, Query: strings.Join(terms, " AND ")})
	return err
}
