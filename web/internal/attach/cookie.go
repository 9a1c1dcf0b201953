package attach

import (
	"io"

	"github.com/berth-run/berth/internal/api"
)

// sessionMask overwrites the value of Berth's session cookie in what a client sends to a job. Cookies
// ignore ports, so a browser offers it to any port that is forwarded on the console's host name.
//
// It does not follow HTTP's framing, on which a job could make it disagree with the browser, and it
// neither holds bytes back nor changes their number. A stream whose first line is not HTTP is left alone.
type sessionMask struct {
	client io.Reader
	place  place

	version, header, name phrase
}

type place int

const (
	inFirstLine place = iota
	inOtherProtocol
	inRequests
	inCookies
	inSession
)

func maskSession(client io.Reader) io.Reader {
	return &sessionMask{
		client: client, version: phrase{text: " http/1.1\r"}, header: phrase{text: "\ncookie:"}, name: phrase{text: api.SessionCookie + "="},
	}
}

func (m *sessionMask) Read(p []byte) (int, error) {
	n, err := m.client.Read(p)
	for i := 0; i < n && m.place != inOtherProtocol; i++ {
		switch c := p[i]; {
		case m.place == inFirstLine:
			if m.version.endsWith(c) {
				m.place = inRequests
			} else if c == '\n' {
				m.place = inOtherProtocol
			}
		case m.place == inRequests:
			if m.header.endsWith(c) {
				m.place = inCookies
			}
		case c == '\r':
			m.place = inRequests
		case m.place == inCookies:
			if m.name.endsWith(c) {
				m.place = inSession
			}
		case c == ';':
			m.place = inCookies
		default:
			p[i] = 'x'
		}
	}
	return n, err
}

// phrase finds a text, in any letter case, in a stream. The text is in lower case, and its first byte is not repeated in it.
type phrase struct {
	text    string
	matched int
}

// endsWith takes the stream's next byte, and reports whether it completes the text.
func (p *phrase) endsWith(c byte) bool {
	if 'A' <= c && c <= 'Z' {
		c += 'a' - 'A'
	}
	if c != p.text[p.matched] {
		p.matched = 0
	}
	if c != p.text[p.matched] {
		return false
	}
	p.matched = (p.matched + 1) % len(p.text)
	return p.matched == 0
}
