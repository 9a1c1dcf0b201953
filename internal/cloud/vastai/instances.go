package vastai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/offers"
)

type createRequest struct {
	ClientID      string            `json:"client_id"`
	Image         string            `json:"image"`
	ImageLogin    string            `json:"image_login,omitempty"`
	Label         string            `json:"label"`
	Disk          float64           `json:"disk"`
	Price         float64           `json:"price,omitempty"`
	RunType       string            `json:"runtype"`
	Entrypoint    string            `json:"onstart"`
	Args          []string          `json:"args"`
	User          string            `json:"user"`
	Env           map[string]string `json:"env"`
	CancelUnavail bool              `json:"cancel_unavail"`
}

// Create accepts an offer.
func (b *Backend) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	return b.CreateWithLogin(ctx, request, nil)
}

// CreateWithLogin is Create for an image that may be private.
func (b *Backend) CreateWithLogin(ctx context.Context, request backend.CreateRequest, auth *boot.Login) (backend.Machine, error) {
	call, err := b.createCall(ctx, request, auth)
	if err != nil {
		return backend.Machine{}, err
	}
	body, err := b.api.Send(ctx, call)
	if err != nil {
		return backend.Machine{}, err
	}
	var reply struct {
		Success  bool  `json:"success"`
		Contract int64 `json:"new_contract"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Contract == 0 {
		return backend.Machine{}, b.api.Error(http.StatusOK, body, call.Secrets...)
	}
	machine := backend.Machine{ID: strconv.FormatInt(reply.Contract, 10), Name: request.Name, Region: request.Offer.Region, State: backend.Booting}
	if !reply.Success { // it exists all the same, stopped, and its disk is billed
		machine.State, machine.Message = backend.Failed, "the bid lost, or the host is taken"
	}
	return machine, nil
}

func (b *Backend) createCall(ctx context.Context, request backend.CreateRequest, auth *boot.Login) (rest.Call, error) {
	key, err := boot.Key(request.SSHPublicKey)
	if err != nil {
		return rest.Call{}, err
	}
	offer := request.Offer
	number, err := strconv.ParseUint(offer.InstanceType, 10, 64)
	if err != nil || request.Image == "" {
		return rest.Call{}, backend.Errorf(backend.Invalid, "a container needs an image and an offer's number; got %q and %q", request.Image, offer.InstanceType)
	}
	body := createRequest{
		ClientID: "me", Image: request.Image, Label: request.Name, Disk: max(math.Ceil(offer.DiskGB), minDiskGB),
		RunType: "args", Entrypoint: "/bin/sh", User: "root", CancelUnavail: true,
		// Vast.ai splices env into a docker command line, so the key, which has a space, goes in the script.
		Args: []string{"-c", boot.KeyVariable + "='" + key + "'\n" + boot.Script()},
		Env:  map[string]string{"-p 22:22": "1"},
	}
	if offer.Spot {
		if body.Price, err = b.bid(ctx, number, offer); err != nil {
			return rest.Call{}, err
		}
	}
	call := rest.Call{Method: http.MethodPut, Path: "/api/v0/asks/" + offer.InstanceType + "/", Limits: b.create, Once: true}
	if auth != nil {
		if strings.ContainsFunc(auth.Username+auth.Password+request.Image, unicode.IsSpace) {
			return call, backend.Errorf(backend.Invalid, "Vast.ai cannot take a registry login that contains white space")
		}
		body.ImageLogin = "-u " + auth.Username + " -p " + auth.Password + " " + boot.Registry(request.Image)
		call.Secrets = []string{auth.Password}
	}
	call.Body = body
	return call, nil
}

// bid is the offer's price without its storage, which is billed on top. It never follows a floor that has risen.
func (b *Backend) bid(ctx context.Context, number uint64, offer backend.Offer) (float64, error) {
	search := newSearch(true)
	search.Numbers.In, search.Limit = []uint64{number}, 1
	asks, _, err := b.asks(ctx, search)
	switch {
	case errors.Is(err, errSpent):
		return 0, offers.Scope{Market: offers.Spot}.Refuse(backend.Errorf(backend.Quota, "look up the lowest bid: %w", err))
	case backend.KindOf(err) == backend.Transient: // nothing has been rented
		return 0, backend.Errorf(backend.Unavailable, "look up the lowest bid: %w", err)
	case err != nil:
		return 0, err
	}
	for _, a := range asks {
		bid := math.Ceil((offer.Price-offer.DiskGB*a.StorageCost/hoursPerMonth)*1e4+0.01) / 1e4 // rounded up, to stay over the floor
		if strconv.FormatInt(a.ID, 10) == offer.InstanceType && bid >= a.MinBid {
			return bid, nil
		}
	}
	return 0, backend.Errorf(backend.NoCapacity, "offer %s is taken, or its lowest bid has risen", offer.InstanceType)
}

type instance struct {
	ID          int64   `json:"id"`
	Label       string  `json:"label"`
	Actual      string  `json:"actual_status"`
	Intended    string  `json:"intended_status"`
	Current     string  `json:"cur_state"`
	Message     string  `json:"status_msg"`
	IsBid       bool    `json:"is_bid"`
	Address     string  `json:"public_ipaddr"`
	Geolocation string  `json:"geolocation"`
	Price       float64 `json:"dph_total"`
	// Ports is Docker's map, though the spec shows a list.
	Ports json.RawMessage `json:"ports"`
}

// neverStarts matches Docker's words for an image that cannot be pulled or run, which leave the status as it was.
// It leaves out what a pull recovers from, and a bare "error", which is also in the names of packages.
var neverStarts = regexp.MustCompile(`(?i)OCI runtime create failed|manifest unknown|no matching manifest|manifest for \S+ not found|` +
	`pull access denied|repository does not exist|access to the resource is denied|unauthorized:|invalid reference format|exec format error`)

func (i instance) machine() backend.Machine {
	machine := backend.Machine{
		ID: strconv.FormatInt(i.ID, 10), Name: i.Label, Region: region(i.Geolocation),
		State: backend.Booting, Price: i.Price, Message: rest.Tidy(i.Message),
	}
	var ports map[string][]struct{ HostPort string }
	_ = json.Unmarshal(i.Ports, &ports) // any other form maps nothing
	if mapped := ports["22/tcp"]; len(mapped) > 0 {
		machine.SSHHost, machine.SSHUser = strings.TrimSpace(i.Address), "root"
		machine.SSHPort, _ = strconv.Atoi(mapped[0].HostPort) // a port that cannot be read is not mapped yet
	}
	stopped := i.Intended == "stopped" && i.Current == "stopped"
	switch {
	case stopped && i.IsBid:
		machine.State, machine.Interrupted, machine.Message = backend.Reclaimed, true, "outbid"
	case stopped, i.Actual == "exited", i.Actual == "unknown", i.Actual == "offline", i.Actual != "running" && neverStarts.MatchString(i.Message):
		machine.State, machine.Message = backend.Failed, cmp.Or(machine.Message, i.Actual, "stopped")
	case i.Actual == "running" && machine.SSHHost != "" && machine.SSHPort != 0:
		machine.State = backend.Running
	case i.Actual == "running":
		machine.Message = "It runs, but Vast.ai names no public port for SSH"
	}
	return machine
}

func instancePath(ref backend.Ref) string { return "/api/v0/instances/" + url.PathEscape(ref.ID) + "/" }

// notFound is true only of Vast.ai's own word: a bad key or a proxy also gives a 404.
func notFound(err error) bool {
	body, ok := rest.Failure(err, http.StatusNotFound)
	code := readProblem(body).Error
	return ok && (code == "not_found" || code == "no_such_instance")
}

// Get describes an instance.
func (b *Backend) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	reply, err := rest.Do[struct{ Instances json.RawMessage }](ctx, b.api, rest.Call{Method: http.MethodGet, Path: instancePath(ref), Limits: b.get})
	if notFound(err) || string(reply.Instances) == "null" {
		return backend.Machine{ID: ref.ID, Region: ref.Region, State: backend.Gone}, nil
	}
	if err != nil {
		return backend.Machine{}, err
	}
	var found instance
	if json.Unmarshal(reply.Instances, &found) != nil || found.ID == 0 {
		return backend.Machine{}, backend.Errorf(backend.Transient, "the reply does not describe instance %s", ref.ID)
	}
	return found.machine(), nil
}

// List pages through the account's instances.
func (b *Backend) List(ctx context.Context, filter backend.Filter) ([]backend.Machine, error) {
	query := url.Values{"limit": {"25"}}
	if filter.Name != "" {
		selector, _ := json.Marshal(map[string]map[string]string{"label": {"eq": filter.Name}}) // strings always encode
		query.Set("select_filters", string(selector))
	}
	var machines []backend.Machine
	for seen := map[string]bool{}; ; {
		page, err := rest.Do[struct {
			Success   *bool      `json:"success"`
			Instances []instance `json:"instances"`
			Next      string     `json:"next_token"`
		}](ctx, b.api, rest.Call{Method: http.MethodGet, Path: "/api/v1/instances/", Query: query, Limits: b.list})
		if err != nil {
			return nil, err
		}
		if page.Instances == nil || (page.Success != nil && !*page.Success) || seen[page.Next] {
			return nil, backend.Errorf(backend.Transient, "the list of instances is incomplete")
		}
		for _, found := range page.Instances {
			if filter.Matches(found.Label) {
				machines = append(machines, found.machine())
			}
		}
		if page.Next == "" {
			return machines, nil
		}
		seen[page.Next] = true
		query.Set("after_token", page.Next)
	}
}

// Delete destroys an instance.
func (b *Backend) Delete(ctx context.Context, ref backend.Ref) error {
	body, err := b.api.Send(ctx, rest.Call{Method: http.MethodDelete, Path: instancePath(ref), Limits: b.destroy})
	if notFound(err) {
		return nil
	}
	var reply struct{ Success bool }
	if err == nil && (json.Unmarshal(body, &reply) != nil || !reply.Success) {
		return b.api.Error(http.StatusOK, body)
	}
	return err
}
