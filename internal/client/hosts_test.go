package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os/user"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/spec"
)

// sshHome has the keys a, b and id_ed25519, and one named locked that has a passphrase.
func sshHome(t *testing.T, config string) map[string]string {
	testkit.Need(t, "ssh", "openssh-client")
	files := map[string]string{".ssh/config": config, ".ssh/more": "Host included\n HostName 10.0.0.9\n"}
	for _, name := range []string{"a", "b", "id_ed25519", "locked"} {
		_, key, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		block, err := ssh.MarshalPrivateKey(key, "")
		if name == "locked" {
			block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("passphrase"))
		}
		require.NoError(t, err)
		files[".ssh/"+name] = string(pem.EncodeToMemory(block))
	}
	return files
}

// routes describes how the server would reach each host, after a trip through YAML.
func routes(t *testing.T, submission *Submission, files map[string]string) string {
	text, err := submission.Config.YAML()
	require.NoError(t, err)
	config, _, err := spec.Parse("", text)
	require.NoError(t, err)
	names := strings.NewReplacer(files[".ssh/a"], "+a", files[".ssh/b"], "+b", files[".ssh/id_ed25519"], "+default")
	var lines []string
	for _, h := range config.Fleet.Hosts() {
		line := fmt.Sprintf("%s@%s(%s):%d%s", h.User, h.Hostname, h.Address, h.Port, names.Replace(h.SSHKey))
		for j := h.ProxyJump; j != nil; j = j.ProxyJump {
			line += fmt.Sprintf(" via %s@%s(%s):%d%s", j.User, j.Hostname, j.Address, j.Port, names.Replace(j.SSHKey))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestHostsAreReachedAsSSHWouldReachThem(t *testing.T) {
	me, err := user.Current()
	require.NoError(t, err)
	files := sshHome(t, `Include more
Host gpu?
  HostName %h.lab.example
  Port 2200
  User trainer
  IdentityFile ~/.ssh/locked
  IdentityFile ~/.ssh/a
Match originalhost gpu2
  IdentityFile %d/.ssh/b
Host deep
  ProxyJump gate,guest@inner:2022
Host behind
  User u
  ProxyJump gate
Host old
  ProxyCommand ssh -q -W %h:%p gate
Host gate
  HostName 10.0.0.1
  User `+me.Username+`
  IdentityFile ~/.ssh/b
`)
	const stated = "user: u, identity_file: ~/.ssh/a, "
	for fleet, want := range map[string]string{
		"hosts: [gpu1, gpu2, gpu3]": "trainer@gpu1(gpu1.lab.example):2200+a; trainer@gpu2(gpu2.lab.example):2200+a+b; trainer@gpu3(gpu3.lab.example):2200+a",
		"hosts: [included]":         "ME@included(10.0.0.9):22+default",
		"user: u, port: 22, identity_file: ~/.ssh/b, hosts: [gpu1, 'v@gpu2:23']": "u@gpu1(gpu1.lab.example):22+b; v@gpu2(gpu2.lab.example):23+b",
		"hosts: [behind]":                             "u@behind():22+default via ME@gate(10.0.0.1):22+b+default",
		stated + "hosts: [old]":                       "u@old():22+a via ME@gate(10.0.0.1):22+b+a",
		stated + "hosts: [deep]":                      "u@deep():22+a via guest@inner():2022+default+a via ME@gate(10.0.0.1):22+b+a",
		stated + "hosts: [behind], proxy_jump: none":  "u@behind():22+a",
		stated + "hosts: [behind], proxy_jump: other": "u@behind():22+a via u@other():22+a",
		stated + "hosts: [x], proxy_jump: gate":       "u@x():22+a via ME@gate(10.0.0.1):22+b+a",
	} {
		submission, err := resolve(t, "type: fleet\nssh_config: {"+fleet+"}", files)
		require.NoError(t, err, fleet)
		require.Equal(t, strings.ReplaceAll(want, "ME", me.Username), routes(t, submission, files), fleet)
		require.Equal(t, strings.Contains(want, "+default"), len(submission.Warnings) == 1, "a key that nobody named is named: %s", fleet)
	}
}

func TestWhatBerthdCannotDoAsSSHDoesIsNamed(t *testing.T) {
	const fleet = "type: fleet\nssh_config: {hosts: [gpu]}"
	for config, want := range map[string]string{
		"IdentityFile ~/.ssh/locked":  "identity_file is missing.*locked has a passphrase",
		"IdentityFile ~/.ssh/absent":  "absent does not exist",
		"Prot 22":                     `\.ssh/config: line 1: Bad configuration option`,
		"Host gpu\nProxyJump a,b,c,d": "more than 3 jump hosts",
	} {
		_, err := resolve(t, fleet, sshHome(t, config))
		require.Regexp(t, want, err)
	}
	_, err := resolve(t, fleet, nil)
	require.ErrorContains(t, err, "identity_file is missing")

	submission, err := resolve(t, fleet, sshHome(t, "IdentityFile ~/.ssh/a\nProxyCommand tunnel --to %h"))
	require.NoError(t, err)
	require.Contains(t, strings.Join(submission.Warnings, "\n"), "runs no ProxyCommand")
}

func TestCertificatesGoWithTheirKeys(t *testing.T) {
	files := sshHome(t, "Host named\nIdentityFile ~/.ssh/b\nCertificateFile ~/.ssh/issued\nCertificateFile ~/.ssh/a-cert.pub")
	certify := func(name string, until uint64) string {
		key, err := ssh.ParsePrivateKey([]byte(files[name]))
		require.NoError(t, err)
		cert := &ssh.Certificate{Key: key.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"u"}, ValidBefore: until}
		require.NoError(t, cert.SignCert(rand.Reader, key))
		return string(ssh.MarshalAuthorizedKey(cert))
	}
	files[".ssh/a-cert.pub"], files[".ssh/issued"] = certify(".ssh/a", ssh.CertTimeInfinity), certify(".ssh/b", uint64(time.Now().Add(time.Hour).Unix()))
	submission, err := resolve(t, "type: fleet\nssh_config: {hosts: [named, {hostname: other, identity_file: ~/.ssh/a, proxy_jump: gate}]}", files)
	require.NoError(t, err)
	hosts := submission.Config.Fleet.Hosts()
	require.Equal(t, []string{files[".ssh/issued"], files[".ssh/a-cert.pub"], files[".ssh/a-cert.pub"]},
		[]string{hosts[0].SSHCert, hosts[1].SSHCert, hosts[1].ProxyJump.SSHCert})
	require.Len(t, submission.Warnings, 1)
	require.Contains(t, submission.Warnings[0], "issued expires at")
	require.Empty(t, submission.Config.Redacted().Fleet.Hosts()[0].SSHKey)
}
