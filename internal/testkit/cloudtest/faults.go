package cloudtest

import (
	"maps"
	"slices"
)

// Op is a kind of request.
type Op string

// The kinds of request. Setup is whatever a create needs first: keys, logins, images and networks.
const (
	Offers Op = "offers"
	Setup  Op = "setup"
	Create Op = "create"
	Get    Op = "get"
	List   Op = "list"
	Delete Op = "delete"

	CreateVolume Op = "create-volume"
	GetVolume    Op = "get-volume"
	ListVolumes  Op = "list-volumes"
	DeleteVolume Op = "delete-volume"
	Attach       Op = "attach"
	Detach       Op = "detach"
)

// Fault is a way in which a request goes wrong.
type Fault string

// The faults. Only the first four let the request take effect.
const (
	// None serves the request, which lets a script skip ahead.
	None Fault = ""
	// LoseReply acts and then drops the connection.
	LoseReply Fault = "lose-reply"
	// Stall acts and then never answers.
	Stall Fault = "stall"
	// BadGateway acts and then answers 502 in HTML.
	BadGateway Fault = "bad-gateway"
	// Drop drops the connection.
	Drop Fault = "drop"
	// Hang never answers.
	Hang Fault = "hang"
	// ServerError answers 500 in plain text, quoting the request's credentials.
	ServerError Fault = "server-error"
	// EmptyReply answers 200 with a document that has nothing in it.
	EmptyReply Fault = "empty-reply"
	// ProxyNotFound answers 404 in HTML.
	ProxyNotFound Fault = "proxy-not-found"
	// Throttle, SoldOut, OverQuota and BadKey answer as the provider does.
	Throttle  Fault = "throttle"
	SoldOut   Fault = "sold-out"
	OverQuota Fault = "over-quota"
	BadKey    Fault = "bad-key"
)

// Fail makes the next requests of a kind go wrong, one for each fault.
func (c *Cloud) Fail(op Op, faults ...Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[op] = append(c.faults[op], faults...)
}

// FailAlways makes every request of a kind go wrong, once those given to Fail have, until Heal.
func (c *Cloud) FailAlways(op Op, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.standing[op] = fault
}

// Heal forgets every fault.
func (c *Cloud) Heal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.faults)
	clear(c.standing)
}

// Calls counts the requests of the given kinds, or of all.
func (c *Cloud) Calls(ops ...Op) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(ops) == 0 {
		ops = slices.Collect(maps.Keys(c.calls))
	}
	total := 0
	for _, op := range ops {
		total += c.calls[op]
	}
	return total
}

func (c *Cloud) nextFault(op Op) Fault {
	queue := c.faults[op]
	if len(queue) == 0 {
		return c.standing[op]
	}
	c.faults[op] = queue[1:]
	return queue[0]
}
