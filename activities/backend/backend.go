// Package backend is the contract between Berth and whatever rents it machines.
//
// Every input and result is plain JSON, so a worker in any language can serve the same calls from a
// Temporal task queue. A backend keeps no state for Berth: Berth names each machine before asking for
// it, and finds it again by that name when a reply is lost.
package backend

import (
	"context"
	"strings"
)

// Backend rents machines from one provider account. Its methods are called concurrently.
// Errors should be made with Errorf; any other error counts as Transient.
type Backend interface {
	// Offers lists what could be rented. Berth filters the result, so it may hold more than was asked for.
	Offers(ctx context.Context, query Query) ([]Offer, error)
	// Create asks for one machine and returns without waiting for it to boot. It must not repeat a
	// request that may have taken effect.
	Create(ctx context.Context, request CreateRequest) (Machine, error)
	// Get describes a machine. One that the provider does not know is Gone, which is no error.
	Get(ctx context.Context, ref Ref) (Machine, error)
	// List returns every machine that matches and is not Gone, or an error: never part of the list without one.
	List(ctx context.Context, filter Filter) ([]Machine, error)
	// Delete asks for a machine to be destroyed, disk included. Deleting one that is Gone succeeds.
	Delete(ctx context.Context, ref Ref) error
}

// Query narrows a search for offers. It is a hint, and coarse so that many runs share one answer.
type Query struct {
	MinGPUs int `json:"min_gpus,omitempty"`
	// MaxGPUs is zero for no limit.
	MaxGPUs int `json:"max_gpus,omitempty"`
	// GPUNames are short names in upper case, such as H100 or RTX4090. None means any.
	GPUNames []string `json:"gpu_names,omitempty"`
	// Spot asks for interruptible offers instead of on-demand ones.
	Spot bool `json:"spot,omitempty"`
}

// CreateRequest asks for one machine.
type CreateRequest struct {
	// Name is unique to this machine. Get and List must report it.
	Name string `json:"name"`
	// Offer is one that Offers returned, with its disk size and price settled and its other choices left out.
	Offer Offer `json:"offer"`
	// SSHPublicKey is the authorized_keys line that must let Berth in.
	SSHPublicKey string `json:"ssh_public_key"`
	// Image is what a container offer runs. Other offers ignore it.
	Image string `json:"image,omitempty"`
	// Tags label the machine where the provider has labels.
	Tags map[string]string `json:"tags,omitempty"`
	// Cluster is shared by machines that must reach each other on a private network.
	Cluster string `json:"cluster,omitempty"`
	// Volumes are in the offer's region. Only a backend that has Volumes and is no Attacher gets any.
	Volumes []Mount `json:"volumes,omitempty"`
}

// Ref addresses a machine or a volume that was created.
type Ref struct {
	ID     string `json:"id"`
	Region string `json:"region,omitempty"`
}

// Filter selects machines or volumes by name.
type Filter struct {
	// Prefix is how their names begin.
	Prefix string `json:"prefix,omitempty"`
	// Name is their whole name.
	Name string `json:"name,omitempty"`
	// Region, if set, is the only region that needs to be searched.
	Region string `json:"region,omitempty"`
}

// Matches reports whether the filter selects a machine of that name.
func (f Filter) Matches(name string) bool {
	return strings.HasPrefix(name, f.Prefix) && (f.Name == "" || f.Name == name)
}
