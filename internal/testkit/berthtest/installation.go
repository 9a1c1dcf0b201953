package berthtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// Options say how berthd is started. The zero value has SQLite, no fleet and no backend.
type Options struct {
	// LocalBlocks is the size of the local fleet. 0 removes it.
	LocalBlocks int
	// ServerYML is the text of server.yml.
	ServerYML   string
	DatabaseURL string
	// Args follow berthd's other flags, and so override them.
	Args []string
	// Env is added to the environment of berthd and berth, which inherit only PATH.
	Env []string
}

// Installation is a berthd with a folder of its own, which is HOME and the working folder of all that it starts.
type Installation struct {
	Client
	// Options may be changed before the next Launch.
	Options  Options
	Binaries Binaries
	Dir      string
	Address  string
	// Server is the latest berthd, or nil before the first Launch.
	Server *Process
}

// Install prepares a folder and a port, and starts nothing. The caller must Close the result.
func Install(binaries Binaries, options Options) (*Installation, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	// Not t.TempDir, whose names are too long for sockets and may need quoting in a shell.
	dir, err := os.MkdirTemp("", "berthtest")
	if err != nil {
		return nil, err
	}
	return &Installation{
		Client:  NewClient("http://"+address, "test-"+rand.Text()),
		Options: options, Binaries: binaries, Dir: dir, Address: address,
	}, nil
}

// Path returns the path of something in the installation's folder.
func (in *Installation) Path(name ...string) string {
	return filepath.Join(append([]string{in.Dir}, name...)...)
}

// DataDir returns berthd's data folder.
func (in *Installation) DataDir() string { return in.Path("data") }

// WriteFile writes a file in the installation's folder, with its parents, and returns its path.
func (in *Installation) WriteFile(name, content string) (string, error) {
	path := in.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(content), 0o600)
}

// Command prepares any program to run in the installation's folder. Its environment leads to none
// of the developer's own Docker, cloud credentials or Berth.
func (in *Installation) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = in.Dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + in.Dir,
		"DOCKER_HOST=unix://" + in.Path("no-docker.sock"),
		"AWS_EC2_METADATA_DISABLED=true",
	}, in.Options.Env...)
	return cmd
}

// ServerCommand prepares berthd with the installation's flags, then args.
func (in *Installation) ServerCommand(args ...string) *exec.Cmd {
	flags := []string{"--data-dir", in.DataDir(), "--listen", in.Address, "--admin-token", in.Token, "--local-blocks", strconv.Itoa(in.Options.LocalBlocks)}
	if in.Options.DatabaseURL != "" {
		flags = append(flags, "--database-url", in.Options.DatabaseURL)
	}
	return in.Command(in.Binaries.Berthd(), slices.Concat(flags, in.Options.Args, args)...)
}

// ClientCommand prepares berth to act as the admin in project main.
func (in *Installation) ClientCommand(args ...string) *exec.Cmd {
	cmd := in.Command(in.Binaries.Berth(), args...)
	cmd.Env = append(cmd.Env, "BERTH_URL="+in.URL, "BERTH_TOKEN="+in.Token, "BERTH_PROJECT="+in.Project)
	return cmd
}

// Launch starts berthd, and returns once it is healthy.
func (in *Installation) Launch() error {
	if err := in.LaunchWithoutWaiting(); err != nil {
		return err
	}
	return in.Server.AwaitReady(in.Healthy)
}

// LaunchWithoutWaiting starts berthd.
func (in *Installation) LaunchWithoutWaiting() error {
	if in.Server != nil && !in.Server.Exited() {
		return errors.New("berthd is already running")
	}
	if in.Options.ServerYML != "" {
		if _, err := in.WriteFile("data/server.yml", in.Options.ServerYML); err != nil {
			return err
		}
	}
	in.HTTP.CloseIdleConnections() // they lead to the last berthd
	server, err := Spawn(in.ServerCommand(), in.Path("berthd.log"))
	if err == nil {
		in.Server = server
	}
	return err
}

// Healthy asks /healthz.
func (c Client) Healthy() error {
	reply, err := c.Do(Request{Method: http.MethodGet, Path: "/healthz"})
	if err == nil && reply.Status != http.StatusOK {
		return fmt.Errorf("/healthz: %d %s", reply.Status, reply.Body)
	}
	return err
}

// Close kills berthd and the jobs of its local fleet, and removes the folder.
func (in *Installation) Close() error {
	if in.Server != nil {
		in.Server.Kill()
	}
	in.HTTP.CloseIdleConnections()
	sshtest.KillByEnv("HOME=" + in.Dir)
	return os.RemoveAll(in.Dir)
}
