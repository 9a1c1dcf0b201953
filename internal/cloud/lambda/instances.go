package lambda

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/cloud/rest"
)

const sshUser = "ubuntu"

type sshKey struct {
	Name      string `json:"name"`
	PublicKey string `json:"public_key"`
}

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type launchRequest struct {
	Region   string   `json:"region_name"`
	Type     string   `json:"instance_type_name"`
	Keys     []string `json:"ssh_key_names"`
	Name     string   `json:"name"`
	Tags     []tag    `json:"tags,omitempty"`
	UserData string   `json:"user_data"`
}

type instanceIDs struct {
	IDs []string `json:"instance_ids"`
}

// Create launches an instance.
func (b *Backend) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	keyName, err := b.registerKey(ctx, request.SSHPublicKey)
	if backend.KindOf(err) == backend.Transient { // nothing has been launched
		err = backend.Errorf(backend.Unavailable, "register the SSH key: %w", err)
	}
	if err != nil {
		return backend.Machine{}, err
	}
	body := launchRequest{
		Region: request.Offer.Region, Type: request.Offer.InstanceType, Keys: []string{keyName},
		Name: request.Name, Tags: tags(request.Tags), UserData: boot.CloudInit(sshUser, ""),
	}
	launched, err := call[instanceIDs](ctx, b,
		rest.Call{Method: http.MethodPost, Path: "/instance-operations/launch", Body: body, Limits: b.launch, Once: true})
	if err != nil {
		return backend.Machine{}, err
	}
	if len(launched.IDs) == 0 {
		return backend.Machine{}, backend.Errorf(backend.Transient, "the reply to a launch names no instance")
	}
	return backend.Machine{ID: launched.IDs[0], Name: request.Name, Region: request.Offer.Region, State: backend.Booting}, nil
}

// registerKey returns the name under which the account has the key, adding it if need be.
func (b *Backend) registerKey(ctx context.Context, line string) (string, error) {
	key, err := boot.Key(line)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(key))
	want := sshKey{Name: fmt.Sprintf("berth-%x", digest[:8]), PublicKey: key}
	var addErr error
	for { // a second look finds the key if another launch added it at the same moment
		keys, err := call[[]sshKey](ctx, b, rest.Call{Method: http.MethodGet, Path: "/ssh-keys"})
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(keys, func(k sshKey) bool { return strings.HasPrefix(k.PublicKey, key) }); i >= 0 {
			return keys[i].Name, nil
		}
		if addErr != nil {
			return "", addErr
		}
		if _, addErr = call[sshKey](ctx, b, rest.Call{Method: http.MethodPost, Path: "/ssh-keys", Body: want, Once: true}); addErr == nil {
			return want.Name, nil
		}
	}
}

var tagKey = regexp.MustCompile(`^[a-z][a-z0-9:-]{1,54}$`)

// tags leaves out those that Lambda would refuse the launch for.
func tags(given map[string]string) []tag {
	var kept []tag
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		if tagKey.MatchString(key) && len(given[name]) <= 128 && !slices.ContainsFunc(kept, func(t tag) bool { return t.Key == key }) {
			kept = append(kept, tag{Key: key, Value: given[name]})
		}
	}
	return kept
}

type instance struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	Status    string       `json:"status"`
	IP        string       `json:"ip"`
	PrivateIP string       `json:"private_ip"`
	Region    named        `json:"region"`
	Type      instanceType `json:"instance_type"`
}

func (i instance) machine() backend.Machine {
	machine := backend.Machine{
		ID: i.ID, Name: i.Name, Region: i.Region.Name, State: backend.Booting, InternalIP: i.PrivateIP, Price: i.Type.Cents / 100,
	}
	if i.IP != "" {
		machine.SSHHost, machine.SSHPort, machine.SSHUser = i.IP, 22, sshUser
	}
	switch i.Status {
	case "active":
		if i.IP != "" {
			machine.State = backend.Running
		}
	case "unhealthy":
		machine.State, machine.Message = backend.Failed, "Lambda reports the machine as unhealthy"
	case "preempted":
		machine.State, machine.Interrupted, machine.Message = backend.Reclaimed, true, "preempted"
	case "terminating":
		machine.State = backend.Deleting
	case "terminated":
		machine.State = backend.Gone
	}
	return machine
}

// Get describes an instance.
func (b *Backend) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	found, err := call[instance](ctx, b, rest.Call{Method: http.MethodGet, Path: "/instances/" + url.PathEscape(ref.ID)})
	if notFound(err) {
		return backend.Machine{ID: ref.ID, Region: ref.Region, State: backend.Gone}, nil
	}
	if err != nil {
		return backend.Machine{}, err
	}
	return b.describe(found), nil
}

// describe counts a machine as booting until it has been unhealthy for the whole grace.
func (b *Backend) describe(found instance) backend.Machine {
	machine := found.machine()
	if found.Status != "unhealthy" {
		b.unhealthySince.Delete(found.ID)
	} else if since, _ := b.unhealthySince.LoadOrStore(found.ID, time.Now()); time.Since(since.(time.Time)) < b.grace {
		machine.State = backend.Booting
	}
	return machine
}

// List returns the account's instances. Lambda pages only when asked to.
func (b *Backend) List(ctx context.Context, filter backend.Filter) ([]backend.Machine, error) {
	instances, err := call[[]instance](ctx, b, rest.Call{Method: http.MethodGet, Path: "/instances"})
	if err != nil {
		return nil, err
	}
	var machines []backend.Machine
	for _, found := range instances {
		if machine := b.describe(found); filter.Matches(machine.Name) && machine.State != backend.Gone {
			machines = append(machines, machine)
		}
	}
	for id := range b.unhealthySince.Range { // however a machine ends, a listing follows
		if !slices.ContainsFunc(instances, func(i instance) bool { return i.ID == id }) {
			b.unhealthySince.Delete(id)
		}
	}
	return machines, nil
}

// Delete terminates an instance.
func (b *Backend) Delete(ctx context.Context, ref backend.Ref) error {
	_, err := call[struct{}](ctx, b,
		rest.Call{Method: http.MethodPost, Path: "/instance-operations/terminate", Body: instanceIDs{IDs: []string{ref.ID}}})
	if notFound(err) {
		return nil
	}
	return err
}
