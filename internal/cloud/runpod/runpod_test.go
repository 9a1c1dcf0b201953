package runpod

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestFromCatalogueToRequest(t *testing.T) {
	var listed gpuType
	require.NoError(t, json.Unmarshal([]byte(`{"id": "NVIDIA L40S", "manufacturer": "NVIDIA", "memory": 48, "secure": true, "community": true,
		"price": {"secure": 1, "community": 0.5}, "maxCount": {"secure": 8, "community": 2}, "availability": "LOW",
		"dataCenters": [{"id": "EU-1", "availability": "HIGH"}, {"id": "US-1", "availability": "NONE"}],
		"cudaVersions": [{"version": "12.10", "available": true}, {"version": "12.8", "available": true}, {"version": "11.8"}]}`), &listed))
	assert.Empty(t, listed.offers(communityCloud, 4))
	secure := listed.offers(secureCloud, 4)
	require.Len(t, secure, 2)
	assert.False(t, secure[1].Available)
	offer := secure[0]
	assert.InDelta(t, 4, offer.Price, 0, "the catalogue's price is per GPU")
	assert.Equal(t, []string{"4x NVIDIA L40S", "12.8", "12.10"}, []string{offer.InstanceType, offer.CUDA, offer.MaxCUDA})

	_, key := sshtest.NewKey()
	offer.CPUs, offer.MemoryGB = 10, 100
	body, err := podRequest(backend.CreateRequest{Offer: offer, Image: "train", SSHPublicKey: key})
	require.NoError(t, err)
	assert.Equal(t, gpuRequest{ID: "NVIDIA L40S", Count: 4, MinRAM: 25, MinCPUs: 3, MinCUDA: "12.8"}, body.GPU)
	assert.Equal(t, []string{"EU-1"}, body.DataCenters)

	body, err = podRequest(backend.CreateRequest{Offer: listed.offers(communityCloud, 2)[0], Image: "train", SSHPublicKey: key})
	require.NoError(t, err)
	assert.Equal(t, communityCloud, body.Cloud)
	assert.Empty(t, body.DataCenters)
}

func TestAPodAsksForItsVolumeInThatDataCentre(t *testing.T) {
	_, key := sshtest.NewKey()
	mountsIn := func(region string, volumes ...backend.Mount) (string, error) {
		offer := backend.Offer{Region: region, InstanceType: "1x NVIDIA L40S", GPUCount: 1}
		body, err := podRequest(backend.CreateRequest{Offer: offer, Image: "train", SSHPublicKey: key, Volumes: volumes})
		text, _ := json.Marshal(body)
		var sent map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(text, &sent))
		return string(sent["mounts"]), err
	}
	data := backend.Mount{VolumeID: "nv1", Path: "/data"}
	sent, err := mountsIn("EU-RO-1", data)
	require.NoError(t, err)
	assert.JSONEq(t, `{"network": [{"volumeId": "nv1", "path": "/data"}]}`, sent)
	sent, err = mountsIn("EU-RO-1")
	require.NoError(t, err)
	assert.Empty(t, sent)

	for _, region := range []string{communityRegion, anyRegion} {
		_, err = mountsIn(region, data)
		require.ErrorContains(t, err, "must be in its data centre")
		assert.Equal(t, backend.Invalid, backend.KindOf(err))
	}
}

func TestCounts(t *testing.T) {
	assert.Equal(t, []int{1, 2, 4, 8}, counts(backend.Query{}))
	assert.Equal(t, []int{3, 4}, counts(backend.Query{MinGPUs: 3, MaxGPUs: 6}))
	assert.Equal(t, []int{2}, counts(backend.Query{MinGPUs: 2, MaxGPUs: 2}))
}
