package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/client/openssh"
	"github.com/berth-run/berth/spec"
)

// credentials are the keys with which a machine is entered.
type credentials struct{ key, cert string }

// hostResolver fills in what a fleet leaves unsaid about its hosts, as ssh would.
type hostResolver struct {
	*Submission
	local     Local
	config    *openssh.Config
	localUser string
}

// resolveHosts gives each host its address, port, user, keys and jump hosts. What the fleet states wins,
// as ssh's command line does. The error is a spec.Problems.
func (s *Submission) resolveHosts(ctx context.Context, local Local) (err error) {
	if s.Config.Fleet == nil || s.Config.Fleet.SSHConfig == nil {
		return nil
	}
	r := hostResolver{Submission: s, local: local}
	if me, err := user.Current(); err == nil { // or else the server asks for a user
		r.localUser = me.Username
	}
	home, _ := local.LookupEnv("HOME")
	if r.config, err = openssh.Open(home, r.localUser); err != nil {
		return spec.Problems{{Path: "ssh_config", Message: err.Error()}}
	}
	defer r.config.Close()
	shared := s.Config.Fleet.SSHConfig // ReadKeys made it a copy
	stated := *shared
	for i := range shared.Hosts {
		h := &shared.Hosts[i]
		if err := r.resolveHost(ctx, h, stated); err != nil {
			return spec.Problems{{Path: fmt.Sprintf("ssh_config.hosts[%d]", i), Message: err.Error()}}
		}
		// A key is sent once for all the hosts that have it, since a configuration's size is limited.
		if i == 0 && h.IdentityFile == "" && (shared.SSHKey == "" || shared.SSHKey == h.SSHKey) {
			shared.SSHKey, shared.SSHCert = h.SSHKey, h.SSHCert
		}
		if h.IdentityFile == "" && h.SSHKey == shared.SSHKey && h.SSHCert == shared.SSHCert {
			h.SSHKey, h.SSHCert = "", ""
		}
	}
	return nil
}

func (r hostResolver) resolveHost(ctx context.Context, h *spec.Host, fleet spec.SSHConfig) error {
	found, err := r.config.Lookup(ctx, openssh.Destination{Name: h.Hostname, User: cmp.Or(h.User, fleet.User), Port: cmp.Or(h.Port, fleet.Port)})
	if err != nil {
		return err
	}
	h.Address = cmp.Or(h.Address, addressOf(found))
	if fleet.User == "" {
		h.User = cmp.Or(found.User, r.localUser)
	}
	if fleet.Port == 0 && found.Port != 22 {
		h.Port = found.Port
	}
	file, own := h.IdentityFile, credentials{h.SSHKey, h.SSHCert}
	if own.key == "" {
		file, own = fleet.IdentityFile, credentials{fleet.SSHKey, cmp.Or(h.SSHCert, fleet.SSHCert)}
	}
	if own.key != "" {
		own.cert = cmp.Or(own.cert, r.certificates(own.key, file, found))
	} else if own, err = r.keysFor(found); err != nil {
		return err
	}
	h.SSHKey, h.SSHCert = own.key, own.cert
	jump, err := r.resolveJump(ctx, cmp.Or(h.ProxyJump, fleet.ProxyJump), found, own, 1)
	if h.ProxyJump != nil || !reflect.DeepEqual(jump, fleet.ProxyJump) {
		h.ProxyJump = jump
	}
	return err
}

// resolveJump returns the nth jump host before a machine: the stated one, or else that of the ssh configuration.
// One without keys of its own is left with none, and so has the host's.
func (r hostResolver) resolveJump(ctx context.Context, stated *spec.ProxyJump, behind openssh.Host, host credentials, n int) (*spec.ProxyJump, error) {
	var jump spec.ProxyJump
	destination, defaultUser := behind.Jump, r.localUser
	switch {
	case stated != nil && stated.Hostname == spec.NoJump:
		return stated, nil
	case stated != nil:
		jump, defaultUser = *stated, ""
		destination = &openssh.Destination{Name: jump.Hostname, User: jump.User, Port: jump.Port}
	case behind.ProxyCommand != "":
		r.warn("berthd connects to " + behind.Name + " directly, since it runs no ProxyCommand; give the host a proxy_jump if it needs one")
		return nil, nil
	case destination == nil:
		return nil, nil
	case n > spec.MaxJumps:
		return nil, fmt.Errorf("ssh would reach it through more than %d jump hosts", spec.MaxJumps)
	}
	found, err := r.config.Lookup(ctx, *destination)
	if err != nil {
		return nil, err
	}
	jump.Hostname, jump.Address, jump.User = found.Name, cmp.Or(jump.Address, addressOf(found)), cmp.Or(found.User, defaultUser)
	if found.Port != 22 {
		jump.Port = found.Port
	}
	if jump.SSHKey != "" {
		jump.SSHCert = cmp.Or(jump.SSHCert, r.certificates(jump.SSHKey, jump.IdentityFile, found))
	} else if stated == nil || len(found.IdentityFiles) > 0 {
		if own, err := r.keysFor(found); err == nil && own != host {
			if !strings.Contains(own.key, host.key) {
				own = credentials{own.key + host.key, own.cert + host.cert} // the fleet may name the one key that opens both
			}
			jump.SSHKey, jump.SSHCert = own.key, own.cert
		}
	}
	jump.ProxyJump, err = r.resolveJump(ctx, jump.ProxyJump, found, host, n+1)
	return &jump, err
}

func addressOf(h openssh.Host) string {
	if strings.EqualFold(h.Hostname, h.Name) {
		return ""
	}
	return h.Hostname
}

// keysFor returns every key that ssh would offer a machine and that berthd can use.
func (r hostResolver) keysFor(h openssh.Host) (credentials, error) {
	files := h.IdentityFiles
	if len(files) == 0 {
		files = r.config.DefaultIdentityFiles()
	}
	var all credentials
	var unusable []string
	for _, file := range files {
		if _, _, err := r.local.find(file); err != nil && len(h.IdentityFiles) == 0 {
			continue
		}
		key, err := r.local.readKey(file)
		if err != nil {
			unusable = append(unusable, err.Error())
			continue
		}
		all.key += strings.TrimSpace(key) + "\n"
		all.cert += r.certificates(key, file, h)
		if len(h.IdentityFiles) == 0 {
			r.warn("the server will keep your key " + file + ", since no other is named; identity_file gives a fleet a key of its own")
		}
	}
	if all.key == "" {
		return all, errors.New("identity_file is missing, and ssh has no key for " + h.Name + " that berthd can use: " +
			cmp.Or(strings.Join(unusable, "; "), "name one, such as ~/.ssh/id_ed25519"))
	}
	return all, nil
}

// certificates returns those of a key: beside its file, or where the ssh configuration says.
func (r hostResolver) certificates(key, file string, h openssh.Host) string {
	files := h.CertificateFiles
	if file != "" {
		files = append(slices.Clone(files), file+"-cert.pub")
	}
	var lines []string
	for _, cert := range r.local.readCertificates(key, files) {
		lines = append(lines, string(ssh.MarshalAuthorizedKey(cert)))
		r.warn(cert.expiry())
	}
	return strings.Join(slices.Compact(lines), "")
}
