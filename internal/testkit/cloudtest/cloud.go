// Package cloudtest serves the APIs of AWS, Lambda, RunPod and Vast.ai on loopback, ugly cases included.
// Its machines can be real sshd processes. It is for tests only.
package cloudtest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit"
)

// Types are the providers that can be started.
var Types = []cloud.Type{cloud.AWS, cloud.Lambda, cloud.RunPod, cloud.VastAI}

// Secret is the credential that every Cloud accepts.
const Secret = "cloudtest-secret-0123456789abcdef"

// pageSize is small so that every listing has several pages.
const pageSize = 2

// Offer is something that a Cloud sells. Its GPUs are H100s, as on sshtest's hosts.
type Offer struct {
	// Number tells offers apart. It is the instance type on Vast.ai.
	Number int
	GPUs   int
	// Price is on demand. Spot, where the provider has it, is half as much.
	Price float64
	// Score, Reliability and DownloadMbps are Vast.ai's. The last two default to a dependable host's.
	Score, Reliability, DownloadMbps float64
	// SoldOut offers are listed as if in stock, and refused on create.
	SoldOut bool
	// GPUName and Location are Vast.ai's spellings. They default to "H100 SXM" and "Oslo, NO".
	GPUName, Location string
	// Family is AWS's, by default c7i. SoldOutIn is a zone that has none, and NotSoldIn one that never has.
	Family, SoldOutIn, NotSoldIn string
	// NoQuota and NoSpotQuota have AWS refuse it in that market.
	NoQuota, NoSpotQuota bool
}

// Options describes a Cloud.
type Options struct {
	// Offers default to one GPU at $1 and $2, and two at $3.
	Offers []Offer
	// SSH makes machines real sshd hosts. Without it nothing listens at their loopback addresses.
	SSH bool
	// Env is added to machines' sessions, as in "DOCKER_HOST=unix:///…".
	Env []string
	// BootTime is how long a machine has no address, and SSHDelay how much longer it has no sshd.
	BootTime, SSHDelay time.Duration
	// HiddenFor is how long a new machine, volume or attachment is missing from every reply but its own.
	HiddenFor time.Duration
	// DeleteTime is how long a deleted machine still shows, and is billed.
	DeleteTime time.Duration
	// VolumeTime is how long an EBS volume takes to be made, attached, detached or deleted.
	VolumeTime time.Duration
	// OnAttach and OnDetach, unless nil, are told when a machine that has booted gains or loses a volume. The path is
	// where a pod has it, and empty for a disk. They run before any reply shows the change, and must not call the Cloud.
	OnAttach, OnDetach func(volume Volume, machine Machine, path string)
	// Denied are the AWS actions, without their service, that the credentials may not take.
	Denied []string
	// BootsUnhealthy has Lambda call a machine unhealthy until it has booted.
	BootsUnhealthy bool
	// InProcess is reached through Transport and has no socket, so that it can run in virtual time.
	InProcess bool
}

// Cloud is a running provider.
type Cloud struct {
	Type cloud.Type

	t       testing.TB
	options Options
	dialect dialect
	url     string
	dir     string
	sshPort int // of every machine, since two providers' APIs have no port
	closing chan struct{}
	boots   sync.WaitGroup

	mu       sync.Mutex
	machines []*machine
	volumes  []*volume
	faults   map[Op][]Fault
	standing map[Op]Fault
	calls    map[Op]int
	peak     int
	rows     map[int64]int // of searches, by when their quota resets
}

// dialect is one provider's wire format. Its methods run with the Cloud locked.
type dialect interface {
	// route returns a nil handler for a request that the provider does not serve.
	route(r *request) (Op, func(*request) reply)
	authorized(r *request) bool
	refuse(op Op, fault Fault) reply
}

// Start serves a provider until the test ends.
func Start(t testing.TB, provider cloud.Type, options Options) *Cloud {
	t.Helper()
	if options.SSH {
		testkit.Need(t, "sshd", "openssh-server")
	}
	if options.Offers == nil {
		options.Offers = []Offer{{Number: 1, GPUs: 1, Price: 1}, {Number: 2, GPUs: 1, Price: 2}, {Number: 3, GPUs: 2, Price: 3}}
	}
	options.Offers = slices.Clone(options.Offers)
	c := &Cloud{
		Type: provider, t: t, options: options, dir: t.TempDir(), sshPort: freePort(t), closing: make(chan struct{}),
		faults: map[Op][]Fault{}, standing: map[Op]Fault{}, calls: map[Op]int{}, rows: map[int64]int{},
	}
	c.dialect = map[cloud.Type]dialect{
		cloud.AWS: &aws{Cloud: c, groups: map[string]*securityGroup{}, tokens: map[string]string{}}, cloud.Lambda: &lambda{Cloud: c, keys: map[string]string{}},
		cloud.RunPod: &runpod{Cloud: c}, cloud.VastAI: &vast{Cloud: c, searchable: map[Offer]row{}},
	}[provider]
	if options.InProcess {
		c.url = "http://127.0.0.1:0" // which cannot be dialled
		return c
	}
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	c.url = server.URL
	t.Cleanup(func() {
		close(c.closing)
		server.Close()
		c.boots.Wait()
	})
	return c
}

// Transport serves requests without a connection.
func (c *Cloud) Transport() http.RoundTripper { return inProcess{c} }

// Config is the Cloud's entry for server.yml, as which it marshals to JSON. It is paced for tests.
func (c *Cloud) Config() cloud.Config {
	config := cloud.Config{
		Type: c.Type, Endpoint: c.url, Creds: cloud.Creds{Type: cloud.APIKey, APIKey: Secret}, SSHUser: currentUser(c.t),
		RateFactor: 100, VisibilityDelay: cloud.Duration(c.options.HiddenFor + 200*time.Millisecond), Timeout: cloud.Duration(20 * time.Second),
	}
	switch c.Type {
	case cloud.AWS:
		config.Creds = cloud.Creds{Type: cloud.AccessKey, AccessKey: Secret, SecretKey: "unchecked"}
		config.Regions, config.SSHPort = []string{awsRegion}, c.sshPort
	case cloud.Lambda:
		config.SSHPort = c.sshPort
	}
	return config
}

// SetOffers replaces what is for sale, in the order in which it is listed.
func (c *Cloud) SetOffers(offers ...Offer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.Offers = slices.Clone(offers)
}

// offer finds what a create asks for, if it is in stock.
func (c *Cloud) offer(matches func(Offer) bool) (Offer, bool) {
	i := slices.IndexFunc(c.options.Offers, matches)
	if i < 0 {
		return Offer{}, false
	}
	return c.options.Offers[i], !c.options.Offers[i].SoldOut
}
