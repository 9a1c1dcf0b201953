package cloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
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
	_, _ = fmt.Fprintf(c.out, "%s: %s\n", c.provider.name, c.provider.config.Creds.redact(fmt.Sprintf(format, args...)))
}

// Check tries a backend's credentials, offers and listing. With rent it also rents the first offer on demand and the
// first spot one, and one more with a volume, logs in to each and deletes it, even if ctx is cancelled meanwhile, and then
// describes the provider's replies. Neither what it writes nor its error holds a secret.
func Check(ctx context.Context, config Config, rent bool, out io.Writer) error {
	if config.Type == Custom {
		_, _ = fmt.Fprintf(out, "%s: not checked, since its worker is reached through a running server\n", config.BackendName())
		return config.Validate()
	}
	replies := &recorder{replies: map[string]*replyForm{}}
	market, err := NewMarket(map[string][]Config{checkProject: {config}}, Options{Transport: replies})
	if err != nil {
		return err
	}
	c := checker{market: market, provider: market.providers[0], out: out}
	err = c.run(ctx, rent)
	if rent {
		for _, line := range replies.lines() {
			c.say("%s", line)
		}
	}
	if err != nil {
		return backend.Errorf(backend.KindOf(err), "%s", config.Creds.redact(err.Error()))
	}
	return nil
}

func (c checker) run(ctx context.Context, rent bool) error {
	machines, err := c.provider.List(ctx, backend.Filter{Prefix: "berth-"})
	if err != nil {
		return fmt.Errorf("list machines: %w", err)
	}
	c.say("the credentials work; machines of Berth's in the account: %d", len(machines))
	config := c.provider.config
	var stock []backend.Offer // of the first market that worked
	for _, market := range []spec.SpotPolicy{spec.SpotOnDemand, spec.SpotOnly} {
		spot := market == spec.SpotOnly
		sold := !spot || config.Type == AWS || config.Type == VastAI
		if !sold || config.SpotPolicy != "" && !config.SpotPolicy.Allows(spot) {
			c.say("%s: not checked, since the provider or its spot_policy has none", market)
			continue
		}
		first, failure := c.firstOffers(ctx, market)
		if failure == nil && rent {
			failure = c.tryEach(first, func(offer backend.Offer) error { return c.rent(ctx, backend.CreateRequest{Offer: offer}, nil) })
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", market, failure))
		} else if stock == nil {
			stock = first
		}
	}
	switch {
	case !rent:
	case c.provider.volumeKind() == "":
		c.say("volume: not checked, since the backend has none")
	case stock == nil:
		c.say("volume: not checked, since no machine could be had")
	default:
		if failure := c.tryEach(stock, func(offer backend.Offer) error { return c.rentWithVolume(ctx, offer) }); failure != nil {
			err = errors.Join(err, fmt.Errorf("volume: %w", failure))
		}
	}
	return err
}

// firstOffers lists the few that a run in that market would try first.
func (c checker) firstOffers(ctx context.Context, market spec.SpotPolicy) ([]backend.Offer, error) {
	config := c.provider.config
	shape := &placement.Shape{Groups: []placement.Group{{Nodes: 1}}, Selector: spec.CloudSelector{SpotPolicy: market}}
	shape.Groups[0].Resources.GPU = &spec.GPU{Count: spec.Range[int]{Max: new(1)}}
	fleets, source := []placement.Fleet{offers.AnyFleet()}, offers.Source{Name: c.provider.name, Selector: config.CloudSelector, Policy: config.OfferPolicy}
	for _, query := range offers.Queries(shape, fleets, source) {
		found := c.provider.ask(ctx, query)
		if found.err != nil {
			return nil, fmt.Errorf("list offers: %w", found.err)
		}
		source.Offers = append(source.Offers, found.offers...)
	}
	ranked := offers.Rank(shape, fleets, []offers.Source{source})
	quotes := ranked.Quotes(5)
	if len(quotes) == 0 && market == spec.SpotOnly && config.SpotPolicy != spec.SpotOnly {
		c.say("spot: none of %d offers is in stock and passes the backend's filters", len(source.Offers))
		return nil, nil
	}
	if len(quotes) == 0 {
		return nil, fmt.Errorf("of %d offers, none is in stock and passes the backend's filters", len(source.Offers))
	}
	c.say("%s: %d offers; the first is %s", market, len(ranked), describe(ranked[0].Offer))
	first := make([]backend.Offer, len(quotes))
	for i, quote := range quotes {
		first[i] = offers.OfferOf(quote)
	}
	return first, nil
}

// tryEach goes through offers until one is in stock.
func (c checker) tryEach(first []backend.Offer, try func(backend.Offer) error) (err error) {
	for _, offer := range first {
		if err = try(offer); backend.KindOf(err) != backend.NoCapacity {
			break
		}
		c.say("trying the next offer, after: %v", err)
	}
	return err
}

func describe(o backend.Offer) string {
	return fmt.Sprintf("%s (%d CPUs, %g GB) in %s at $%.4f an hour", o.InstanceType, o.CPUs, o.MemoryGB, o.Region, o.Price)
}

func (c checker) rental(name, region string) Rental {
	return Rental{Project: checkProject, Backend: c.provider.name, Region: region, Name: name, Journal: &memoryJournal{}}
}

// rent makes a machine, logs in, calls then unless it is nil, and deletes the machine.
func (c checker) rent(ctx context.Context, request backend.CreateRequest, then func(context.Context, checkHost) error) error {
	rental := c.rental("berth-check-"+shorten(rand.Text(), 16), request.Offer.Region)
	c.say("renting %s as %s; if this command is killed, delete that machine yourself", describe(request.Offer), rental.Name)
	host, err := c.boot(ctx, rental, request)
	if err == nil && then != nil {
		err = then(ctx, host)
	}
	return c.giveBack(ctx, rental, c.market.Release, err)
}

// giveBack releases a rental even if ctx is cancelled, and otherwise returns how using it went.
func (c checker) giveBack(ctx context.Context, rental Rental, release func(context.Context, Rental) error, useErr error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	if err := c.repeat(ctx, func() (bool, error) { return true, release(ctx, rental) }); err != nil {
		return backend.Errorf(backend.Transient, "%s MAY STILL BE BILLED; delete it in the provider's console: %w", rental.Name, errors.Join(err, useErr))
	}
	c.say("%s is gone", rental.Name)
	return useErr
}

func (c checker) boot(ctx context.Context, rental Rental, request backend.CreateRequest) (checkHost, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	host, err := newCheckHost()
	if err != nil {
		return host, err
	}
	began := time.Now()
	request.Image, request.SSHPublicKey = checkImage, host.publicKey()
	onDoubt := func(cause error) { c.say("finding out whether it was created, after: %v", cause) }
	if err := c.retry(ctx, func(ctx context.Context) error {
		_, err := c.market.Acquire(ctx, rental, Request{CreateRequest: request, OnDoubt: onDoubt})
		return err
	}); err != nil {
		return host, err
	}
	c.say("created; waiting for it to boot")
	err = c.repeat(ctx, func() (again bool, err error) {
		if host.Machine, err = c.market.AwaitAddress(ctx, rental, nil); err == nil {
			err = usable(host.Machine)
		}
		if err != nil {
			return false, err
		}
		said, err := host.run(ctx, describeHost)
		if err == nil {
			c.say("logged in by SSH after %s: %s", time.Since(began).Round(time.Second), said)
		}
		return true, err
	})
	return host, err
}

// retry repeats a call to the provider while it fails in a way that may pass.
func (c checker) retry(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return c.repeat(ctx, func() (bool, error) {
		err := step(ctx)
		return Retryable(err), err
	})
}

// repeat runs a step for as long as it fails and says that it may be repeated.
func (c checker) repeat(ctx context.Context, step func() (again bool, err error)) error {
	for round := 0; ; round++ {
		again, err := step()
		if err == nil || !again || c.provider.pause(ctx, round) != nil {
			return err
		}
	}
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
