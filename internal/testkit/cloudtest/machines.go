package cloudtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// Machine is one that a Cloud has made.
type Machine struct {
	ID, Name string
	// Offer is the Number of the offer that it was made from.
	Offer int
	Spot  bool
	// Request is the body of its create.
	Request string
	// Host is its sshd, once that has started.
	Host *sshtest.Server
}

type machine struct {
	Machine
	gpus      int
	price     float64
	address   string
	created   time.Time
	deleted   time.Time
	reclaimed bool
	stop      chan struct{}
	aws       awsDetails
}

var publicKey = regexp.MustCompile(`ssh-(ed25519|rsa) [A-Za-z0-9+/=]+`)

// add makes a machine that lets in whichever key is found in credentials.
func (c *Cloud) add(name string, offer Offer, spot bool, r *request, credentials string) *machine {
	m := &machine{
		Machine: Machine{ID: strconv.Itoa(9001 + len(c.machines)), Name: name, Offer: offer.Number, Spot: spot},
		gpus:    offer.GPUs, price: offer.Price, address: loopbackAddress(), created: time.Now(), stop: make(chan struct{}),
	}
	c.machines = append(c.machines, m)
	c.peak = max(c.peak, len(c.billed()))
	if r == nil {
		m.created = time.Time{}
		return m
	}
	m.Request = string(r.body)
	key := publicKey.FindString(credentials)
	if key == "" {
		c.t.Errorf("the create of %s carries no SSH key", name)
	}
	if c.options.SSH {
		c.boots.Go(func() { c.run(m, key) })
	}
	return m
}

// run is a machine's life.
func (c *Cloud) run(m *machine, key string) {
	select {
	case <-time.After(c.options.BootTime + c.options.SSHDelay):
	case <-m.stop:
		return
	case <-c.closing:
		return
	}
	host, err := sshtest.Launch(filepath.Join(c.dir, m.ID),
		sshtest.Config{Address: m.address, Port: c.sshPort, GPUs: m.gpus, AuthorizedKeys: []string{key}, Env: c.options.Env})
	if err != nil {
		c.t.Errorf("boot %s: %v", m.Name, err)
		return
	}
	defer host.Close()
	c.mu.Lock()
	m.Host = host
	c.settleVolumes()
	c.mu.Unlock()
	select {
	case <-m.stop:
	case <-c.closing:
	}
}

func (m *machine) powerOff() {
	select {
	case <-m.stop:
	default:
		close(m.stop)
	}
}

func (m *machine) destroy() {
	if m.powerOff(); m.deleted.IsZero() {
		m.deleted = time.Now()
	}
}

func (c *Cloud) booted(m *machine) bool { return time.Since(m.created) >= c.options.BootTime }

func (c *Cloud) gone(m *machine) bool {
	return !m.deleted.IsZero() && time.Since(m.deleted) >= c.options.DeleteTime
}

// shown are the machines that replies may mention, gone ones included.
func (c *Cloud) shown() []*machine {
	var shown []*machine
	for _, m := range c.machines {
		if time.Since(m.created) >= c.options.HiddenFor {
			shown = append(shown, m)
		}
	}
	return shown
}

// find returns a machine that shows and is not gone, or nil.
func (c *Cloud) find(id string) *machine {
	for _, m := range c.shown() {
		if m.ID == id && !c.gone(m) {
			return m
		}
	}
	return nil
}

func (c *Cloud) billed() []Machine {
	var billed []Machine
	for _, m := range c.machines {
		if !c.gone(m) {
			billed = append(billed, m.Machine)
		}
	}
	return billed
}

// Machines are those that are billed now, oldest first, whether or not the API shows them yet.
func (c *Cloud) Machines() []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.billed()
}

// History is every machine that was ever made, oldest first.
func (c *Cloud) History() []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []Machine
	for _, m := range c.machines {
		all = append(all, m.Machine)
	}
	return all
}

// Peak is the most machines that were billed at once.
func (c *Cloud) Peak() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peak
}

// Plant adds a running machine without sshd, as someone else with the account might, and returns its ID.
func (c *Cloud) Plant(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add(name, Offer{GPUs: 1, Price: 1}, false, nil, "").ID
}

// Reclaim takes a machine back as its provider would, killing its jobs. RunPod has no spot machines, so
// there the pod just exits.
func (c *Cloud) Reclaim(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		if m.ID == id {
			m.reclaimed = true
			m.powerOff()
			if _, terminates := c.dialect.(*aws); terminates {
				m.destroy()
			}
		}
	}
}

// loopbackAddress is random, so that tests in other processes can use the same port.
func loopbackAddress() string {
	if runtime.GOOS != "linux" {
		return "127.0.0.1"
	}
	return fmt.Sprintf("127.%d.%d.%d", 100+rand.IntN(100), rand.IntN(256), 1+rand.IntN(254))
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).Port
}

func currentUser(t testing.TB) string {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	return me.Username
}
