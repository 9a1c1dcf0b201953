package attach

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/shellword"
)

const (
	// exitBroken is what ssh itself exits with when the fault is not the command's.
	exitBroken   = 255
	maxVariables = 256
)

// sftpCommand runs the job's own SFTP server, so that files are read and written as the job sees them.
const sftpCommand = `for server in /usr/lib/openssh/sftp-server /usr/libexec/openssh/sftp-server /usr/lib/ssh/sftp-server \
	/usr/libexec/sftp-server "$(command -v sftp-server)"; do [ ! -x "$server" ] || exec "$server"; done
echo 'berth: the job has no sftp-server; install openssh-sftp-server there, or copy with rsync or tar' >&2; exit 127`

// session is one shell or command. Its requests are those of RFC 4254, section 6.
type session struct {
	request host.ExecRequest
	resize  chan host.WindowSize
	started bool
}

func (c *Connection) serveSession(ctx context.Context, opening ssh.NewChannel) {
	channel, requests, err := opening.Accept()
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	s := session{
		request: host.ExecRequest{Env: map[string]string{}, Stdin: channel, Stdout: channel, Stderr: channel.Stderr()},
		resize:  make(chan host.WindowSize, 1),
	}
	for request := range requests {
		waiting := !s.started
		_ = request.Reply(s.handle(request), nil) // fails only once the client has gone
		if waiting && s.started {
			go c.run(ctx, channel, s.request)
		}
	}
}

func (c *Connection) run(ctx context.Context, channel ssh.Channel, request host.ExecRequest) {
	code, err := c.machine.Exec(ctx, c.Job.ID, request)
	if ctx.Err() != nil { // the channel or the whole connection is closing, and a last word would race with that
		return
	}
	if err != nil {
		code = exitBroken
		_, _ = fmt.Fprintf(channel.Stderr(), "berth: %v\r\n", c.redact(err))
	}
	_ = channel.CloseWrite()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(code)}))
	_ = channel.Close()
}

// handle reports whether the request is granted.
func (s *session) handle(request *ssh.Request) bool {
	if request.Type == "window-change" {
		return s.changeWindow(request.Payload)
	}
	if s.started {
		return false
	}
	var text struct{ Value string }
	switch request.Type {
	case "pty-req":
		return s.askForTerminal(request.Payload)
	case "env":
		return s.setVariable(request.Payload)
	case "shell":
		s.started = true
	case "exec":
		if s.started = ssh.Unmarshal(request.Payload, &text) == nil; s.started {
			s.request.Command = text.Value
		}
	case "subsystem":
		if s.started = ssh.Unmarshal(request.Payload, &text) == nil && text.Value == "sftp"; s.started {
			s.request.Command = sftpCommand
		}
	}
	return s.started
}

func (s *session) askForTerminal(payload []byte) bool {
	var asked struct {
		Term                      string
		Cols, Rows, Width, Height uint32
		Modes                     string
	}
	if ssh.Unmarshal(payload, &asked) != nil {
		return false
	}
	s.request.TTY = &host.TTY{Term: asked.Term, Size: host.WindowSize{Cols: int(asked.Cols), Rows: int(asked.Rows)}, Resize: s.resize}
	return true
}

func (s *session) changeWindow(payload []byte) bool {
	var asked struct{ Cols, Rows, Width, Height uint32 }
	if ssh.Unmarshal(payload, &asked) != nil {
		return false
	}
	select {
	case <-s.resize: // only the latest size matters
	default:
	}
	s.resize <- host.WindowSize{Cols: int(asked.Cols), Rows: int(asked.Rows)}
	return true
}

func (s *session) setVariable(payload []byte) bool {
	var asked struct{ Name, Value string }
	if ssh.Unmarshal(payload, &asked) != nil || !shellword.IsName(asked.Name) ||
		strings.ContainsRune(asked.Value, 0) || len(s.request.Env) >= maxVariables {
		return false
	}
	s.request.Env[asked.Name] = asked.Value
	return true
}
