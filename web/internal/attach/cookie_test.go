package attach

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheSessionIsMasked(t *testing.T) {
	const get = "GET / HTTP/1.1\r\nHost: 127.0.0.1:8888\r\n"
	// @ stands for a value that must be masked.
	for name, stream := range map[string]string{
		"alone":               get + "Cookie: berth_session=@\r\nAccept: */*\r\n\r\n",
		"among others":        get + "cookie: a=berth_; berth_session=@; b=bberth_session=@; _xsrf=kept\r\n\r\n",
		"in a later request":  get + "\r\n" + get + "Content-Length: 9\r\n\r\n\nCookie: " + get + "Cookie: berth_session=@\r\n\r\n",
		"after an upgrade":    get + "Upgrade: websocket\r\n\r\n\x00\xff" + get + "Cookie: berth_session=@\r\n\r\n",
		"with any method":     "BREW /pot HTTP/1.1\r\nCookie: berth_session=@\r\n\r\n",
		"not in a body":       get + "Cookie: a=b\r\n\r\nberth_session=kept",
		"not outside of HTTP": "RSYNCD: 31\n" + get + "Cookie: berth_session=kept\r\n\r\n",
	} {
		sent, want := strings.ReplaceAll(stream, "@", "hush"), strings.ReplaceAll(stream, "@", "xxxx")
		for _, client := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
			got, err := io.ReadAll(maskSession(client))
			require.NoError(t, err)
			require.Equal(t, want, string(got), name)
		}
	}
}
