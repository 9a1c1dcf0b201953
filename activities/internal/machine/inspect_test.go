package machine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInternalIP(t *testing.T) {
	addresses := []string{"203.0.113.9", "10.1.0.9", "192.168.5.9", "fd00::9"}
	for name, c := range map[string]struct {
		network, hostname string
		addresses         []string
		want              string
	}{
		"the network picks among addresses":     {"192.168.5.0/24", "gpu-1", addresses, "192.168.5.9"},
		"the network outranks the hostname":     {"192.168.5.0/24", "10.1.0.9", addresses, "192.168.5.9"},
		"the network may be public":             {"203.0.113.0/24", "gpu-1", addresses, "203.0.113.9"},
		"the network may be IPv6":               {"fd00::/64", "gpu-1", addresses, "fd00::9"},
		"a private hostname comes first":        {"", "192.168.5.9", addresses, "192.168.5.9"},
		"a loopback hostname stands":            {"", "127.0.0.2", addresses, "127.0.0.2"},
		"a public hostname yields":              {"", "203.0.113.9", addresses, "10.1.0.9"},
		"with nothing private, the name stands": {"", "gpu-1", addresses[:1], "gpu-1"},
	} {
		got, err := internalIP(c.network, c.hostname, c.addresses)
		require.NoError(t, err, name)
		require.Equal(t, c.want, got, name)
	}
	_, err := internalIP("172.20.0.0/16", "gpu-1", addresses[:2])
	require.ErrorAs(t, err, &unfit{})
	require.EqualError(t, err, "none of its addresses (203.0.113.9, 10.1.0.9) is in the fleet's network 172.20.0.0/16")
}
