package spec

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var dnsName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)

var (
	sshUser  = matching(`^\w[\w.@$\\-]*$`, "a user's name", "write it as you would for ssh")
	hostname = lineText.then(func(v value, name string) string {
		if _, err := netip.ParseAddr(name); err != nil && !dnsName.MatchString(name) {
			v.invalid("a host's name or address", "write the name alone, with user and port as keys beside it")
		}
		return name
	})
)

// sharedSpace is the range of carrier NAT, which overlay networks use too.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func isInternal(a netip.Addr) bool {
	return a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() || sharedSpace.Contains(a)
}

var internalIP = lineText.then(func(v value, text string) string {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" || !isInternal(address) {
		v.invalid("a private IP address", "give the address at which the other hosts reach this one, such as 10.0.0.5")
		return text
	}
	return address.String()
})

var network = lineText.then(func(v value, text string) string {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !isInternal(prefix.Masked().Addr()) {
		v.invalid("a private network", "write it like 10.0.0.0/16")
		return text
	}
	return prefix.Masked().String()
})

// login points at the keys that say how to sign in to a machine.
type login struct {
	user               *string
	port               *int
	file, secret, cert *string
}

func (l login) keys() []key {
	return []key{
		field("user", l.user, sshUser, "The user to sign in as. The default is the one that your ssh would use."),
		field("port", l.port, portNumber, "The port of sshd. The default is that of your ~/.ssh/config, or 22."),
		field("identity_file", l.file, lineText, "The private key's file on your machine. The default is the keys that your ssh would use."),
		field("ssh_key", l.secret, exactText, "The private key's text. berth apply reads it from identity_file."),
		field("ssh_cert", l.cert, exactText, "The key's certificates, one a line. berth apply reads them as ssh does."),
	}
}

// readAddress reads [user@]host[:port] and returns the host.
func (l login) readAddress(v value) string {
	address := strings.TrimSpace(v.Text)
	if at := strings.LastIndex(address, "@"); at >= 0 {
		*l.user, address = sshUser.read(v.part(address[:at])), address[at+1:]
	}
	if host, port, err := net.SplitHostPort(address); err == nil {
		*l.port, address = portNumber.read(v.part(port)), host
	}
	return hostname.read(v.part(address))
}

func (j *ProxyJump) login() login {
	return login{&j.User, &j.Port, &j.IdentityFile, &j.SSHKey, &j.SSHCert}
}

func (h *Host) login() login {
	return login{&h.User, &h.Port, &h.IdentityFile, &h.SSHKey, &h.SSHCert}
}

func (c *SSHConfig) login() login {
	return login{&c.User, &c.Port, &c.IdentityFile, &c.SSHKey, &c.SSHCert}
}

func addressKey(address *string) key {
	return field("address", address, hostname, "Where berthd connects, if hostname is an alias. berth apply sets it from ~/.ssh/config.")
}

func requireHostname(v value, name string) {
	if name == "" {
		v.require("hostname", "give the machine's name or address")
	}
}

var proxyJump = jumpForm(1)

// jumpForm reads the nth jump host, counted from the host. The last that MaxJumps allows has no proxy_jump.
func jumpForm(n int) form[*ProxyJump] {
	jump := object[ProxyJump]{
		keys: func(j *ProxyJump) []key {
			keys := append([]key{field("hostname", &j.Hostname, hostname, "The jump host's name or address.")}, j.login().keys()...)
			if keys = append(keys, addressKey(&j.Address)); n < MaxJumps {
				keys = append(keys, field("proxy_jump", &j.ProxyJump, jumpForm(n+1), "The machine through which this one is reached."))
			}
			return keys
		},
		short: func(v value, j *ProxyJump) { j.Hostname = j.login().readAddress(v) },
		check: func(v value, j *ProxyJump) { requireHostname(v, j.Hostname) },
	}
	if n == 1 {
		jump.name = "proxyJump"
	}
	return optional(jump.form())
}

var hosts = listOf(object[Host]{
	name: "host",
	keys: func(h *Host) []key {
		return slices.Concat([]key{field("hostname", &h.Hostname, hostname, "The host's name or address.")}, h.login().keys(), []key{
			addressKey(&h.Address),
			field("proxy_jump", &h.ProxyJump, proxyJump, "The machine through which this host is reached, or none."),
			field("state_dir", &h.StateDir, rootedPath, "Overrides the fleet's state_dir."),
			field("internal_ip", &h.InternalIP, internalIP, "The address at which the other hosts reach this one."),
			field("blocks", &h.Blocks, blocks, "Overrides the fleet's blocks."),
		})
	},
	short: func(v value, h *Host) { h.Hostname = h.login().readAddress(v) },
	shorten: func(h Host) string {
		if h != (Host{Hostname: h.Hostname}) || !dnsName.MatchString(h.Hostname) {
			return ""
		}
		return h.Hostname
	},
	check: func(v value, h *Host) { requireHostname(v, h.Hostname) },
}.form())

var sshConfig = optional(object[SSHConfig]{
	keys: func(c *SSHConfig) []key {
		return append(c.login().keys(),
			field("proxy_jump", &c.ProxyJump, proxyJump, "The machine through which the hosts are reached, or none."),
			field("state_dir", &c.StateDir, rootedPath, "The folder on each host for Berth's state. The default is ~/.berth."),
			field("network", &c.Network, network, "The CIDR in which the hosts reach each other."),
			field("hosts", &c.Hosts, hosts, "The machines, as [user@]host[:port] or maps."))
	},
	check: checkHosts,
}.form())

func checkHosts(v value, c *SSHConfig) {
	if len(c.Hosts) == 0 {
		if v.require("hosts", "list the machines"); v.has("hosts") {
			v.get("hosts").fail("no host is listed", "list the machines, or delete the fleet")
		}
		return
	}
	stated := v.get("hosts").list()
	anyInternal := slices.ContainsFunc(c.Hosts, func(h Host) bool { return h.InternalIP != "" })
	if anyInternal && v.has("network") {
		v.get("network").key().fail("network cannot be combined with internal_ip", "remove one of them")
	}
	seen := map[string]bool{}
	for i, h := range (Fleet{SSHConfig: c}).Hosts() {
		at := stated[i]
		if h.Hostname == "" {
			continue // already reported
		}
		if seen[h.route()] {
			at.fail(quote(h.Hostname)+" is listed twice", "list each machine once, and split it with blocks")
		}
		seen[h.route()] = true
		if anyInternal {
			at.require("internal_ip", "give it on all hosts or on none")
		}
	}
}

// route tells machines apart: one address may be a different machine behind each jump host.
func (h Host) route() string {
	route := h.Hostname + " " + strconv.Itoa(h.Port)
	for jump := h.ProxyJump; jump != nil; jump = jump.ProxyJump {
		route += " " + jump.Hostname + " " + strconv.Itoa(jump.Port)
	}
	return strings.ToLower(route)
}
