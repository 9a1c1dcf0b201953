package boot

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func dial(address, privateKey string) (*ssh.Client, error) {
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	return ssh.Dial("tcp", address, &ssh.ClientConfig{User: me.Username, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
}

// startScript runs the bootstrap as a container would, and returns where its sshd will listen and keep its files.
func startScript(t *testing.T, shell []string, env ...string) (address, dir string) {
	dir = filepath.Join(t.TempDir(), "sshd")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	cmd := exec.Command(shell[0], append(shell[1:], "-c", Script())...)
	cmd.Env = append(env, "PATH=/opt/image/bin:/usr/bin:/bin", "BERTH_SSHD_DIR="+dir,
		"BERTH_SSHD_ADDRESS=127.0.0.1", "BERTH_SSHD_PORT="+strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	return listener.Addr().String(), dir
}

func awaitLogin(t *testing.T, address, privateKey string) (client *ssh.Client) {
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var err error
		client, err = dial(address, privateKey)
		assert.NoError(t, err)
	}, time.Minute, 50*time.Millisecond)
	return client
}

func TestScriptBringsUpSSHD(t *testing.T) {
	testkit.Need(t, "sshd", "openssh-server")
	const awkward = "it's \"$(false)\" `x` \\\nSECOND_LINE=1"
	for name, shell := range map[string][]string{"sh": {"/bin/sh"}, "bash": {testkit.Need(t, "bash", "bash"), "--posix"}} {
		t.Run(name, func(t *testing.T) {
			private, public := sshtest.NewKey()
			address, _ := startScript(t, shell, KeyVariable+"="+public, "AWKWARD="+awkward, "RUNPOD_API_KEY=hush", "NOT.A.NAME=1")
			client := awaitLogin(t, address, private)
			defer func() { _ = client.Close() }()

			session, err := client.NewSession()
			require.NoError(t, err)
			session.Stdin = strings.NewReader("|stdin")
			out, err := session.Output(`printf '|%s' "$PATH" "$AWKWARD" "${RUNPOD_API_KEY-none}" "${SECOND_LINE-none}"; cat`)
			require.NoError(t, err)
			assert.Contains(t, string(out), "|/opt/image/bin:/usr/bin:/bin|"+awkward+"|none|none|stdin")

			stranger, _ := sshtest.NewKey()
			_, err = dial(address, stranger)
			assert.ErrorContains(t, err, "unable to authenticate")
		})
	}
}

func TestSSHDIgnoresTheImagesLibrariesAndJobsKeepThem(t *testing.T) {
	testkit.Need(t, "sshd", "openssh-server")
	conda := t.TempDir()
	for _, name := range []string{"libcrypto.so.3", "libcrypto.so.1.1"} {
		require.NoError(t, os.WriteFile(filepath.Join(conda, name), []byte("another OpenSSL"), 0o600))
	}
	private, public := sshtest.NewKey()
	address, _ := startScript(t, []string{"/bin/sh"}, KeyVariable+"="+public, "LD_LIBRARY_PATH="+conda)
	client := awaitLogin(t, address, private)
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	require.NoError(t, err)
	out, err := session.Output(`printf %s "$LD_LIBRARY_PATH"`)
	require.NoError(t, err)
	assert.Equal(t, conda, string(out))
}

func TestScriptDoesWithoutAFolderThatItMayNotMake(t *testing.T) {
	testkit.Need(t, "sshd", "openssh-server")
	private, public := sshtest.NewKey()
	address, _ := startScript(t, []string{"env", "BERTH_SSHD_DIR=/dev/null/sshd", "/bin/sh"}, KeyVariable+"="+public, "TMPDIR="+t.TempDir())
	require.NoError(t, awaitLogin(t, address, private).Close())
}

func TestTheUserJoinsDockersGroupBeforeCloudInitHasMadeIt(t *testing.T) {
	var config struct{ BootCmd [][]string }
	require.NoError(t, yaml.Unmarshal([]byte(CloudInit("ubuntu", "")), &config))
	const accounts = `id() { [ -n "$made" ]; }; useradd() { made=1; }; groupadd() { :; }; gpasswd() { false; }; usermod() { id && echo "$@"; }; `
	command := config.BootCmd[0]
	out, err := exec.Command(command[0], command[1], accounts+command[2], command[3]).Output()
	require.NoError(t, err)
	assert.Equal(t, "-aG docker ubuntu\n", string(out))
}

func TestScriptSaysWhatAnImageLacks(t *testing.T) {
	bin := t.TempDir()
	for _, tool := range []string{"mkdir", "chmod", "env", "sed", "cat"} {
		require.NoError(t, os.Symlink(testkit.Need(t, tool, "coreutils"), filepath.Join(bin, tool)))
	}
	// Without the system's folders, the script finds neither sshd nor a package manager.
	cmd := exec.Command("/bin/sh", "-c", strings.Replace(Script(), ":/usr/local/sbin:/usr/sbin:/sbin", "", 1))
	cmd.Env = []string{"PATH=" + bin, "BERTH_SSHD_DIR=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "neither sshd nor a package manager")
}

func TestKeyDropsWhatWouldNeedQuoting(t *testing.T) {
	_, public := sshtest.NewKey()
	key, err := Key(public + " it's $(mine)\n")
	require.NoError(t, err)
	assert.Equal(t, public, key)
	_, err = Key("'; reboot; '")
	require.Error(t, err)
}

func TestCloudInitIsYAML(t *testing.T) {
	text := CloudInit("ubuntu", "ssh-ed25519 AAAA")
	var config struct {
		Keys []string `yaml:"ssh_authorized_keys"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(text), &config))
	assert.Equal(t, []string{"ssh-ed25519 AAAA"}, config.Keys)
	assert.True(t, strings.HasPrefix(text, "#cloud-config\n"))
}

func TestRegistry(t *testing.T) {
	for image, want := range map[string]string{"ubuntu:24.04": "docker.io", "team/train": "docker.io", "registry.example:5000/a/b": "registry.example:5000"} {
		assert.Equal(t, want, Registry(image))
	}
}
