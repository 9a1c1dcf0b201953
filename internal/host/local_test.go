package host

import (
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALocalCommandHearsAHangUpThatBerthdIgnores(t *testing.T) {
	signal.Ignore(syscall.SIGHUP)
	out, err := localCommand("sh", "-c", `trap 'echo heard' HUP; kill -s HUP $$`).Output()
	require.NoError(t, err)
	require.Equal(t, "heard\n", string(out))
}
