package job

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/launch"
)

// firstPeerPort is that of the sshd of a job on block 0. Each block has the next, so gangs that share a host do not collide.
const firstPeerPort = 12200

// addPeers lets the nodes of a gang reach each other's jobs.
func (a *Activities) addPeers(ctx context.Context, p *plan) error {
	if len(p.order.Nodes) == 1 || p.problem != nil {
		return nil
	}
	users, err := a.peerUsers(ctx, p)
	if err != nil {
		return err
	}
	// Each rank works out the same secret, so it is stored nowhere and enters no history.
	secret := hmac.New(sha256.New, []byte(a.Store.Identity().SSHPrivateKey))
	secret.Write(fmt.Appendf(nil, "peers of %s, replica %d, attempt %d", p.run.ID, p.order.Replica, p.order.Attempt))
	peers := &host.Peers{Secret: secret.Sum(nil), Rank: p.order.Rank, Needed: launch.UsesSSH(p.config)}
	for rank, address := range p.addresses() {
		node := p.order.Nodes[rank]
		peers.Nodes = append(peers.Nodes, host.Peer{Address: address, Port: firstPeerPort + node.Blocks[0], User: users[node.InstanceID]})
	}
	// A name, or an address that a router translates, is none that sshd could listen on.
	own := peers.Nodes[peers.Rank].Address
	if ip, err := netip.ParseAddr(own); err == nil && (ip.IsLoopback() || slices.Contains(p.instance().Facts.V.Addresses, own)) {
		peers.ListenAddress = own
	}
	p.job.Peers = peers
	return nil
}

// peerUsers returns the login of each instance, or nothing if every node's job has the same user.
func (a *Activities) peerUsers(ctx context.Context, p *plan) (map[string]string, error) {
	logins := map[string]bool{}
	for _, h := range p.fleet.Hosts() {
		logins[h.User] = true
	}
	if p.job.Container != nil || len(logins) <= 1 {
		return nil, nil
	}
	instances, err := a.Store.Instances(ctx, p.instance().Project)
	if err != nil {
		return nil, err
	}
	users := map[string]string{}
	for _, instance := range instances {
		if instance.Fleet != p.instance().Fleet {
			continue
		}
		target, err := a.Store.Target(instance)
		if err != nil {
			return nil, err
		}
		users[instance.ID] = target.User
	}
	return users, nil
}
