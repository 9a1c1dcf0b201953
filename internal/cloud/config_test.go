package cloud_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/cloud"
)

const vastEntry = `"type": "vastai", "creds": {"type": "api_key", "api_key": "hush"}`

func readConfig(keys string) (cloud.Config, error) {
	var config cloud.Config
	if err := json.Unmarshal([]byte("{"+keys+"}"), &config); err != nil {
		return config, err
	}
	return config, config.Validate()
}

func TestValidConfigs(t *testing.T) {
	for _, keys := range []string{
		vastEntry + `, "endpoint": "http://127.0.0.1:9001", "offer_order": "price", "min_reliability": 0, "min_cuda": 12.4, "max_price": 2`,
		`"type": "aws", "creds": {"type": "default"}, "regions": ["us-gov-west-1"], "public_ips": false, "os_images": {"cpu": {"name": "a*"}}`,
		`"type": "custom", "name": "lab-cloud", "task_queue": "lab", "timeout": "90s", "visibility_delay": 1.5`,
	} {
		config, err := readConfig(keys)
		require.NoError(t, err, keys)
		text, err := json.Marshal(config)
		require.NoError(t, err)
		var again cloud.Config
		require.NoError(t, json.Unmarshal(text, &again))
		assert.Equal(t, config, again)
		if config.Type == cloud.Custom {
			assert.Equal(t, 90*time.Second, config.TimeoutOrDefault())
		}
	}
}

func TestInvalidConfigs(t *testing.T) {
	for keys, want := range map[string]string{
		`"type": "gcp"`:    `"gcp" is not supported`,
		`"type": "runpod"`: "creds must be {type: api_key",
		`"type": "aws", "creds": {"type": "access_key", "access_key": "hush"}`: "secret_key",
		`"type": "aws", "creds": {"type": "default"}, "regions": ["Ohio"]`:     "us-east-1",
		`"type": "lambda", "creds": {"api_key": "hush\n"}`:                     "white space",
		`"type": "lambda", "creds": "hush"`:                                    "creds must be a map",
		`"type": "custom"`:                                                     "task_queue is required",
		`"type": "custom", "name": "aws", "task_queue": "q"`:                   "built-in",
		vastEntry + `, "region": ["no-oslo"]`:                                  `unknown key "region"`,
		vastEntry + `, "regions": "no-oslo"`:                                   "backend: regions must be a list",
		vastEntry + `, "vpc_name": "x"`:                                        "only for aws",
		vastEntry + `, "offer_order": "cheap"`:                                 "recommended, price or score",
		vastEntry + `, "min_reliability": 98`:                                  "from 0 to 1",
		vastEntry + `, "timeout": "soon"`:                                      "not a duration",
		vastEntry + `, "endpoint": "console.example.com"`:                      "base URL",
		vastEntry + `, "endpoint": "https://user:hush@example.com"`:            "without a login",
		vastEntry + `, "endpoint": "http://example.com"`:                       "must use https",
	} {
		_, err := readConfig(keys)
		require.ErrorContains(t, err, want, keys)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestABackendListedTwice(t *testing.T) {
	config, err := readConfig(vastEntry)
	require.NoError(t, err)
	_, err = cloud.NewMarket(map[string][]cloud.Config{project: {config, config}}, cloud.Options{})
	require.EqualError(t, err, "project main: backend vastai is listed twice")
}

func TestPrintingAConfigShowsNoCredentials(t *testing.T) {
	config, err := readConfig(vastEntry)
	require.NoError(t, err)
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("loaded", "backend", config)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", config, config, config, &out), "hush")
}

// The names of machines that exist must never change.
func TestMachineName(t *testing.T) {
	assert.Equal(t, "berth-ca978112-3e23e8160039594a", cloud.MachineName("a", "b"))
}
