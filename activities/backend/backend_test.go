package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKindOf(t *testing.T) {
	cause := errors.New("cause")
	wrapped := fmt.Errorf("rent: %w", Errorf(Quota, "over: %w", cause))
	assert.Equal(t, Quota, KindOf(wrapped))
	require.ErrorIs(t, wrapped, cause)
	assert.Empty(t, KindOf(nil))
	assert.Equal(t, Transient, KindOf(cause), "an unsorted error promises nothing")
	assert.Equal(t, Transient, KindOf(Errorf("ValueError", "from another SDK")))
}

func TestTheJSONOfACreateRequest(t *testing.T) {
	text, err := json.Marshal(CreateRequest{
		Name: "berth-1", SSHPublicKey: "key", Image: "train",
		Offer: Offer{Region: "north", InstanceType: "big", GPUCount: 8, DiskGB: 100, Price: 2, Available: true},
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"name": "berth-1", "ssh_public_key": "key", "image": "train",
		"offer": {"region": "north", "instance_type": "big", "gpu_count": 8, "disk_gb": 100, "price": 2, "available": true}}`, string(text))
}
