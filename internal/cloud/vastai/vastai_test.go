package vastai

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// answering returns a backend whose every call gets one reply, and the body of the last request.
func answering(t *testing.T, status int, reply string) (*Backend, *string) {
	var sent string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent = string(body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return New(rest.Options{Endpoint: server.URL, APIKey: "hush", Speed: 1000}, false), &sent
}

func TestOffers(t *testing.T) {
	b, sent := answering(t, http.StatusOK, `{"offers": [
		{"id": 7, "machine_id": 70, "gpu_name": "RTX 4090", "num_gpus": 2, "gpu_ram": 24564, "cpu_cores": 64, "cpu_cores_effective": 16, "cpu_ram": 524288,
		 "disk_space": 300.7, "storage_cost": 0.72, "dph_base": 0.8, "dph_total": 9, "score": null, "reliability": 0.97, "inet_down": 812.5,
		 "cuda_max_good": 12.8, "compute_cap": 890, "geolocation": "New York, US"},
		{"id": 8, "rented": true, "cpu_cores_effective": 16, "cpu_ram": 1024, "disk_space": 300, "dph_base": 1},
		{"id": 9, "direct_port_count": 0, "cpu_cores_effective": 16, "cpu_ram": 1024, "disk_space": 300, "dph_base": 1}]}`)
	offers, err := b.Offers(t.Context(), backend.Query{MinGPUs: 2, GPUNames: []string{"H100", "RTX4090"}})
	require.NoError(t, err)
	assert.Equal(t, []backend.Offer{{
		Region: "us-newyork", InstanceType: "7", Arch: "x86", CPUs: 16, MemoryGB: 128, DiskGB: 8, MaxDiskGB: 300,
		GPUCount: 2, GPUVendor: "nvidia", GPUName: "RTX4090", GPUMemoryGB: 24, ComputeCapability: 8.9, Price: 0.808, DiskPrice: 0.001,
		Available: true, Container: true, Marketplace: true, HostID: "70", Reliability: 0.97, DownloadMbps: 812.5, CUDA: "12.8",
	}}, offers)
	assert.Contains(t, *sent, `"num_gpus":{"gte":2},"gpu_name":{"in":["H100 PCIE","H100 SXM","RTX 4090"]}`)

	_, err = b.Offers(t.Context(), backend.Query{GPUNames: []string{"H100", "RTX3080TI", "RTXPRO5000", "B300"}})
	require.NoError(t, err)
	assert.Contains(t, *sent, `["H100 PCIE","H100 SXM","RTX 3080 Ti","RTX PRO 5000","B300"]`)
}

func TestCreate(t *testing.T) {
	_, key := sshtest.NewKey()
	request := backend.CreateRequest{
		Name: "berth-1", Offer: backend.Offer{InstanceType: "7"}, SSHPublicKey: key, Image: "registry.example/train",
	}
	login := &boot.Login{Username: "user-1", Password: "sesame"}
	b, sent := answering(t, http.StatusOK, `{"success": false, "new_contract": 9001}`)
	machine, err := b.CreateWithLogin(t.Context(), request, login)
	require.NoError(t, err, "a losing bid made an instance, whose ID must not be lost")
	assert.Equal(t, "9001 failed", machine.ID+" "+string(machine.State))
	assert.Contains(t, *sent, `"image_login":"-u user-1 -p sesame registry.example"`)

	b, _ = answering(t, http.StatusBadRequest, `{"error": "invalid_args", "msg": "bad login -p sesame\nfor hush"}`)
	_, err = b.CreateWithLogin(t.Context(), request, login)
	require.EqualError(t, err, "HTTP 400: bad login -p *** for ***")
	assert.Equal(t, backend.Invalid, backend.KindOf(err))

	login.Password = "open --sesame"
	_, err = b.CreateWithLogin(t.Context(), request, login)
	require.ErrorContains(t, err, "white space")
}

func TestAFailureUnderStatus200(t *testing.T) {
	b, _ := answering(t, http.StatusOK, `{"success": false, "error": "deprecated_endpoint", "instances": []}`)
	_, err := b.List(t.Context(), backend.Filter{})
	require.Error(t, err)
	_, err = b.Get(t.Context(), backend.Ref{ID: "1"})
	require.Error(t, err)
	require.ErrorContains(t, b.Delete(t.Context(), backend.Ref{ID: "1"}), "deprecated_endpoint")
}

func TestStates(t *testing.T) {
	for fields, want := range map[string]backend.State{
		`"actual_status": null`: backend.Booting,
		`"actual_status": "running", "public_ipaddr": "127.0.0.1"`:                 backend.Booting,
		`"actual_status": "offline"`:                                               backend.Failed,
		`"actual_status": "created", "status_msg": "OCI runtime create failed: x"`: backend.Failed,
		`"actual_status": "loading", "status_msg": "Unpacking liberror-perl"`:      backend.Booting,
		`"is_bid": true, "cur_state": "stopped", "intended_status": "stopped"`:     backend.Reclaimed,
	} {
		b, _ := answering(t, http.StatusOK, `{"instances": {"id": 1, `+fields+`}}`)
		machine, err := b.Get(t.Context(), backend.Ref{ID: "1"})
		require.NoError(t, err)
		assert.Equal(t, want, machine.State, fields)
	}
}
