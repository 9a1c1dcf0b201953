package cli

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

// ports are those of the rank's group, where a flag does not say otherwise, and then the flags'.
func (at *attachment) ports(rank int) []spec.Port {
	var ports []spec.Port
	for _, group := range at.config.NodeGroups() {
		if rank -= group.Nodes; rank < 0 {
			ports = slices.Clone(group.Ports)
			break
		}
	}
	for _, given := range at.options.ports {
		ports = slices.DeleteFunc(ports, func(port spec.Port) bool { return port.ContainerPort == given.ContainerPort })
	}
	return append(ports, at.options.ports...)
}

func (at *attachment) listen(ctx context.Context, run api.Run, job api.Job, link *client.Link, forwarder *client.Forwarder) (stop func()) {
	ports := at.ports(job.Rank)
	shared := len(ports) > 0 && link.SharesNetwork(ctx)
	loopback := loopbackName(at.client.URL())
	var listeners []net.Listener
	for _, port := range ports {
		jobsOwn := shared && slices.ContainsFunc(ports, func(other spec.Port) bool { return other.ContainerPort == port.LocalPort })
		if jobsOwn && port.LocalPort == port.ContainerPort {
			at.notef("%s: port %d is at %s:%[2]d, since the job runs on this machine", run.Name, port.ContainerPort, loopback)
			continue
		}
		listener, err := at.bind(port, jobsOwn)
		if err != nil {
			at.warn(fmt.Sprintf("port %d is not forwarded: %v", port.ContainerPort, err))
			continue
		}
		listeners = append(listeners, listener)
		go forwarder.Forward(ctx, listener, port.ContainerPort)
		at.notef("%s: port %d is at %s", run.Name, port.ContainerPort, strings.Replace(listener.Addr().String(), defaultBind+":", loopback+":", 1))
	}
	return func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
}

// loopbackName is a name for 127.0.0.1 that the console does not go by, since one name's cookies are shared by all its ports.
// It is not a name under localhost, which Jupyter refuses and not every resolver knows.
func loopbackName(server string) string {
	if console, err := url.Parse(server); err == nil && strings.EqualFold(console.Hostname(), "localhost") {
		return defaultBind
	}
	return "localhost"
}

// bind listens on the local port that was asked for, or else on a free one.
func (at *attachment) bind(port spec.Port, jobsOwn bool) (net.Listener, error) {
	listen := func(number int) (net.Listener, error) {
		return net.Listen("tcp", net.JoinHostPort(at.options.bind, strconv.Itoa(number)))
	}
	if port.LocalPort != 0 && !jobsOwn {
		listener, err := listen(port.LocalPort)
		if err == nil {
			return listener, nil
		}
		at.warn(fmt.Sprintf("local port %d cannot be used, so another is: %v", port.LocalPort, err))
	}
	listener, err := listen(at.chosen[port])
	if err != nil {
		listener, err = listen(0)
	}
	if err != nil {
		return nil, err
	}
	if at.chosen == nil {
		at.chosen = map[spec.Port]int{}
	}
	at.chosen[port] = listener.Addr().(*net.TCPAddr).Port
	return listener, nil
}

// failureNoter notes one failure for each port, since a browser tries many times.
func (at *attachment) failureNoter(run api.Run) func(int, error) {
	var noted sync.Map
	return func(port int, err error) {
		if _, again := noted.LoadOrStore(port, true); !again {
			at.notef("%s: a connection to port %d failed: %v", run.Name, port, err)
		}
	}
}
