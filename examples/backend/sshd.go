package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
)

const sshdConfig = `ListenAddress 127.0.0.1:%[1]d
HostKey "%[2]s/host_key"
AuthorizedKeysFile "%[2]s/authorized_keys"
SetEnv "HOME=%[2]s"
AuthenticationMethods publickey
StrictModes no
PidFile none
LogLevel ERROR
`

// sshd stands for a machine.
type sshd struct {
	dir, user string
	port      int
	cmd       *exec.Cmd
	done      chan struct{}
}

// startSSHD starts a server that lets in one key.
func startSSHD(ctx context.Context, publicKey string) (*sshd, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	s := &sshd{user: me.Username, done: make(chan struct{})}
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "berth-machine"); err != nil {
		return nil, err
	}
	config := filepath.Join(s.dir, "sshd_config")
	s.cmd = exec.Command("/usr/sbin/sshd", "-D", "-e", "-f", config)
	s.cmd.Env, s.cmd.Stderr = []string{}, os.Stderr // this worker's environment holds Temporal's credentials
	err = errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, sshdConfig, s.port, s.dir), 0o600),
		os.WriteFile(filepath.Join(s.dir, "authorized_keys"), []byte(publicKey), 0o600),
		exec.CommandContext(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(s.dir, "host_key")).Run(),
	)
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	go func() {
		_ = s.cmd.Wait() // it has said on stderr why it ended
		close(s.done)
	}()
	return s, nil
}

func (s *sshd) exited() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *sshd) stop() {
	_ = s.cmd.Process.Kill() // fails only if it has exited
	<-s.done
	_ = os.RemoveAll(s.dir)
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
