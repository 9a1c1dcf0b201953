package host

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// connectionAttempts is for how many seconds ssh tries a peer whose job has yet to start.
const connectionAttempts = 300

// Peers lets the nodes of a gang run commands in each other's jobs with ssh.
type Peers struct {
	// Secret is the same for every node of one attempt, and for nothing else. The keys are made from it.
	Secret []byte
	Nodes  []Peer // by rank
	Rank   int
	// ListenAddress is where this node's sshd listens. Empty means on all of the host's addresses.
	ListenAddress string
	// Needed says that the commands seem to use ssh. Then the log says if they cannot, and a container installs OpenSSH.
	Needed bool
}

// Peer is the sshd of one node's job.
type Peer struct {
	Address string
	Port    int
	User    string // empty if it is the caller's
}

// key returns one of the attempt's keys, in PEM and as in authorized_keys.
func (p *Peers) key(purpose string) (private, public string) {
	seed := hmac.New(sha256.New, p.Secret)
	seed.Write([]byte(purpose))
	key := ed25519.NewKeyFromSeed(seed.Sum(nil))
	block, _ := ssh.MarshalPrivateKey(key, "") // neither fails for this kind of key
	half, _ := ssh.NewPublicKey(key.Public())
	return string(pem.EncodeToMemory(block)), authorizedKey(half)
}

// setting is what scripts/peers.sh needs.
func (p *Peers) setting(inContainer bool) string {
	userKey, userHalf := p.key("user")
	hostKey, hostHalf := p.key("host")
	functions := script("setting", "peers")
	var s source
	s.WriteString(script("peers"))
	s.flag("needs_peers", p.Needed)
	s.flag("may_install", p.Needed && inContainer)
	s.set("wrapper", p.wrapper())
	write := func(name, text string) string {
		return "printf '%s\\n' " + quote(strings.TrimSpace(text)) + " >" + name
	}
	s.function("write_keys",
		write("key", userKey), write("authorized_keys", userHalf), write("host_key", hostKey), write("known_hosts", "berth-peer "+hostHalf),
		write("ssh_config", p.clientConfig()), write("sshd_config", p.serverConfig()),
		write("session", functions+"join_job"),
		// It stands before the job's own program, and becomes it.
		write("serve", functions+`( (serve_peers "${0%/*}" $$ "$1" 9>&-) & ); shift; exec "$@"`))
	return s.String()
}

// wrapper stands in for ssh and scp. It leaves alone a call that names no peer.
func (p *Peers) wrapper() string {
	var patterns []string
	for _, node := range p.Nodes {
		patterns = append(patterns, quote(node.Address), quote(node.Address+":")+"*", quote("["+node.Address+"]:")+"*")
	}
	return `#!/bin/sh
for _berth_word; do
	case ${_berth_word#*@} in ` + strings.Join(patterns, "|") + `)
		unset LD_LIBRARY_PATH LD_PRELOAD
		exec "${0%/*}/../real-${0##*/}" -F "${0%/*}/../ssh_config" "$@"
	esac
done
exec "${0%/*}/../real-${0##*/}" "$@"`
}

func (p *Peers) clientConfig() string {
	var config strings.Builder
	for _, node := range p.Nodes {
		fmt.Fprintf(&config, "Host %s\nPort %d\n", node.Address, node.Port)
		if node.User != "" {
			fmt.Fprintf(&config, "User %s\n", node.User)
		}
	}
	fmt.Fprintf(&config, "Host *\nHostKeyAlias berth-peer\nStrictHostKeyChecking yes\nCheckHostIP no\nIdentitiesOnly yes\nBatchMode yes\nConnectionAttempts %d\n",
		connectionAttempts)
	return config.String()
}

func (p *Peers) serverConfig() string {
	config := fmt.Sprintf(`Port %d
PidFile none
StrictModes no
AuthenticationMethods publickey
PermitRootLogin prohibit-password
PermitUserRC no
PrintMotd no
LogLevel ERROR
MaxStartups 1000
Subsystem sftp sftp-server
ForceCommand exec /bin/sh "$HOME/session"
`, p.Nodes[p.Rank].Port)
	if p.ListenAddress != "" {
		config += "ListenAddress " + p.ListenAddress
	}
	return config
}
