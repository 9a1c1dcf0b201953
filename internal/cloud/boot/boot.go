// Package boot holds what a rented machine runs first, so that Berth can log in to it.
package boot

import (
	_ "embed"
	"encoding/json"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/activities/backend"
)

// KeyVariable is the environment variable in which Script expects the authorized key.
const KeyVariable = "BERTH_PUBLIC_KEY"

//go:embed sshd.sh
var script string

// Script is the argument of /bin/sh -c that turns a container of any image into an SSH host on port 22.
func Script() string {
	var kept strings.Builder
	for line := range strings.Lines(script) { // Vast.ai allows 4,096 characters
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}

// Key reduces an authorized_keys line to its type and its key, which need no quoting anywhere.
func Key(line string) (string, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", backend.Errorf(backend.Invalid, "the SSH public key is not valid: %w", err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), nil
}

// CloudInit is user data that lets user run Docker without sudo, and that authorizes a key from Key unless it is empty.
func CloudInit(user, key string) string {
	// The group is joined in bootcmd, before sshd starts: a connection keeps the groups that it logged in with.
	// The default user may not exist that early, so it is made here, and cloud-init then gives it its keys and sudo.
	join := []string{"sh", "-c", `id "$0" >/dev/null 2>&1 || useradd -m -s /bin/bash "$0"; groupadd -f docker; usermod -aG docker "$0" || gpasswd -a "$0" docker || true`, user}
	config := struct {
		Keys    []string   `json:"ssh_authorized_keys,omitempty"`
		BootCmd [][]string `json:"bootcmd"`
		RunCmd  [][]string `json:"runcmd"`
	}{Keys: strings.FieldsFunc(key, func(r rune) bool { return r == '\n' }), BootCmd: [][]string{join}, RunCmd: [][]string{join}}
	body, _ := json.Marshal(config) // strings always encode, and JSON is YAML
	return "#cloud-config\n" + string(body) + "\n"
}

// Registry is the host that an image is pulled from.
func Registry(image string) string {
	if host, _, ok := strings.Cut(image, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

// Login signs in to the registry of a container's image.
type Login struct {
	Username string
	Password string
}
