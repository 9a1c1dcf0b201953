package cloud

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
)

const (
	checkProject = "check"
	// checkImage has no sshd, so the check also proves the bootstrap.
	checkImage = "ubuntu:24.04"
	// checkTimeout bounds renting and, separately, deleting.
	checkTimeout = 15 * time.Minute
)

// checker tries one backend and tells of each step.
type checker struct {
	market   *Market
	provider *provider
	out      io.Writer
}

func (c checker) say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, c.provider.name+": "+format+"\n", args...)
}

// Check tries a backend's credentials, offers and listing. With rent it also rents the cheapest
// dependable machine, logs in and deletes it, even if ctx is cancelled meanwhile.
func Check(ctx context.Context, config Config, rent bool, out io.Writer) error {
	if config.Type == Custom {
		_, _ = fmt.Fprintf(out, "%s: not checked, since its worker is reached through a running server\n", config.BackendName())
		return config.Validate()
	}
	market, err := NewMarket(map[string][]Config{checkProject: {config}}, Options{})
	if err != nil {
		return err
	}
	c := checker{market: market, provider: market.providers[0], out: out}
	machines, err := c.provider.List(ctx, backend.Filter{Prefix: "berth-"})
	if err != nil {
		return fmt.Errorf("list machines: %w", err)
	}
	c.say("the credentials work; machines of Berth's in the account: %d", len(machines))
	found, err := c.provider.Offers(ctx, c.provider.coarsen(backend.Query{MaxGPUs: 1}))
	if err != nil {
		return fmt.Errorf("list offers: %w", err)
	}
	ranked := offers.Rank(&placement.Shape{Groups: []placement.Group{{Nodes: 1}}}, []placement.Fleet{offers.AnyFleet()},
		[]offers.Source{{Name: c.provider.name, Selector: config.CloudSelector, Policy: config.OfferPolicy, Offers: found}})
	quotes := ranked.Quotes(5)
	if len(quotes) == 0 {
		return fmt.Errorf("%s: of %d offers, none is in stock and passes the backend's filters", c.provider.name, len(found))
	}
	c.say("%d offers; the first is %s", len(ranked), describe(ranked[0].Offer))
	if !rent {
		return nil
	}
	for _, quote := range quotes {
		if err = c.rent(ctx, offers.OfferOf(quote)); backend.KindOf(err) != backend.NoCapacity {
			break
		}
		c.say("trying the next offer, after: %v", err)
	}
	return err
}

func describe(o backend.Offer) string {
	return fmt.Sprintf("%s in %s at $%.4f an hour", o.InstanceType, o.Region, o.Price)
}

func (c checker) rent(ctx context.Context, offer backend.Offer) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return err
	}
	rental := Rental{
		Project: checkProject, Backend: c.provider.name, Region: offer.Region, Name: "berth-check-" + shorten(rand.Text(), 16), Journal: &memoryJournal{},
	}
	c.say("renting %s as %s; if this command is killed, delete that machine yourself", describe(offer), rental.Name)
	useErr := c.use(ctx, rental, offer, signer)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	if err := c.persist(ctx, func() (bool, error) { return true, c.market.Release(ctx, rental) }); err != nil {
		return backend.Errorf(backend.Transient, "%s MAY STILL BE BILLED; delete it in the provider's console: %w", rental.Name, errors.Join(err, useErr))
	}
	c.say("%s is gone", rental.Name)
	return useErr
}

func (c checker) use(ctx context.Context, rental Rental, offer backend.Offer, signer ssh.Signer) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	request := backend.CreateRequest{Offer: offer, Image: checkImage, SSHPublicKey: string(ssh.MarshalAuthorizedKey(signer.PublicKey()))}
	if err := c.persist(ctx, func() (bool, error) {
		_, err := c.market.Acquire(ctx, rental, Request{CreateRequest: request})
		kind := backend.KindOf(err)
		return kind == backend.Transient || kind == backend.Unavailable, err
	}); err != nil {
		return err
	}
	c.say("created; waiting for it to boot")
	return c.persist(ctx, func() (bool, error) {
		machine, err := c.market.AwaitAddress(ctx, rental, nil)
		if err == nil {
			err = usable(machine)
		}
		if err != nil {
			return false, err
		}
		said, err := login(ctx, machine, signer)
		if err == nil {
			c.say("logged in by SSH: %s", said)
		}
		return true, err
	})
}

// persist repeats a step for as long as it fails and says that it may be repeated.
func (c checker) persist(ctx context.Context, step func() (again bool, err error)) error {
	for round := 0; ; round++ {
		again, err := step()
		if err == nil || !again || c.provider.pause(ctx, round) != nil {
			return err
		}
	}
}

func login(ctx context.Context, machine backend.Machine, signer ssh.Signer) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	address := net.JoinHostPort(machine.SSHHost, strconv.Itoa(machine.SSHPort))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("reach the machine: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// This is the first and only contact, and nothing secret is sent.
	config := &ssh.ClientConfig{User: machine.SSHUser, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	client, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return "", fmt.Errorf("log in to %s: %w", address, err)
	}
	session, err := ssh.NewClient(client, channels, requests).NewSession()
	if err != nil {
		return "", fmt.Errorf("open a session on %s: %w", address, err)
	}
	said, err := session.Output("uname -sm; nvidia-smi -L 2>/dev/null; docker version --format 'Docker {{.Server.Version}}' 2>/dev/null; true")
	if err != nil {
		return "", fmt.Errorf("run a command on %s: %w", address, err)
	}
	return rest.Tidy(strings.ReplaceAll(strings.TrimSpace(string(said)), "\n", "; ")), nil
}

// memoryJournal serves a rental that does not outlive its process.
type memoryJournal struct {
	mu   sync.Mutex
	text string
}

func (j *memoryJournal) Load(context.Context) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text, nil
}

func (j *memoryJournal) Swap(_ context.Context, previous, next string) (bool, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.text != previous {
		return false, nil
	}
	j.text = next
	return true, nil
}
