// Package aws rents EC2 instances and EBS volumes.
package aws

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"golang.org/x/time/rate"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

// defaultRegions have GPUs and need no opting in.
var defaultRegions = []string{
	"ap-northeast-1", "ca-central-1", "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "us-east-1", "us-east-2", "us-west-2",
}

// Options describes an account and where in it machines go.
type Options struct {
	// Endpoint replaces the base URL of every service in every region.
	Endpoint string
	// AccessKey is empty for the SDK's default credentials.
	AccessKey, SecretKey, SessionToken string
	Regions                            []string
	Speed                              rest.Speed
	// Transport replaces the SDK's.
	Transport http.RoundTripper
	Settings
}

// Settings are the keys of server.yml that only AWS has.
type Settings struct {
	// VPCIDs, by region, come before VPCName, which comes before the default VPC.
	VPCIDs  map[string]string `json:"vpc_ids,omitempty"`
	VPCName string            `json:"vpc_name,omitempty"`
	// SubnetIDs, by region, are the only subnets of the VPC to use.
	SubnetIDs          map[string][]string `json:"subnet_ids,omitempty"`
	PublicIPs          *bool               `json:"public_ips,omitempty"`
	IAMInstanceProfile string              `json:"iam_instance_profile,omitempty"`
	OSImages           OSImages            `json:"os_images,omitzero"`
}

func (s Settings) public() bool { return s.PublicIPs == nil || *s.PublicIPs }

// Backend is one AWS account.
type Backend struct {
	options Options
	config  sdk.Config
	prices  *pricing.Client
	mu      sync.Mutex
	regions map[string]*region
}

// region holds what is per region: clients, rate limits and the catalogue.
type region struct {
	name      string
	ec2       *ec2.Client
	ssm       *ssm.Client
	launches  *rate.Limiter
	catalogue catalogue
	storage   storagePrices
}

// New returns a backend. It makes no request, not even for credentials.
func New(options Options) (*Backend, error) {
	if len(options.Regions) == 0 {
		options.Regions = defaultRegions
	}
	cfg, err := sdkConfig(options)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	b := &Backend{options: options, config: cfg, regions: map[string]*region{}}
	b.prices = pricing.NewFromConfig(b.pacedConfig("us-east-1", options.Speed.Limit(200*time.Millisecond, 10)))
	return b, nil
}

func sdkConfig(options Options) (cfg sdk.Config, err error) {
	if options.AccessKey != "" {
		cfg.Credentials = credentials.NewStaticCredentialsProvider(options.AccessKey, options.SecretKey, options.SessionToken)
	} else {
		loaders := []func(*config.LoadOptions) error{config.WithDefaultRegion(options.Regions[0])}
		if options.Endpoint != "" { // an instance's role is not meant for a stand-in
			loaders = append(loaders, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
		}
		if cfg, err = config.LoadDefaultConfig(context.Background(), loaders...); err != nil {
			return cfg, err
		}
	}
	cfg.Credentials = classifiedCredentials{cfg.Credentials}
	if options.Endpoint != "" {
		cfg.BaseEndpoint = &options.Endpoint
	}
	cfg.Retryer = func() sdk.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
				return options.Speed.Scale(time.Duration(attempt) * time.Second), nil
			})
		})
	}
	return cfg, nil
}

// classifiedCredentials marks a failure to find credentials, which the SDK reports as plain text.
type classifiedCredentials struct{ source sdk.CredentialsProvider }

func (c classifiedCredentials) Retrieve(ctx context.Context) (sdk.Credentials, error) {
	found, err := c.source.Retrieve(ctx)
	if err != nil && ctx.Err() == nil {
		err = backend.Errorf(backend.Auth, "no AWS credentials: %w", err)
	}
	return found, err
}

// pacedClient holds each request, the SDK's retries included, to a rate limit.
type pacedClient struct {
	client sdk.HTTPClient
	limit  *rate.Limiter
}

func (c pacedClient) Do(request *http.Request) (*http.Response, error) {
	if err := c.limit.Wait(request.Context()); err != nil {
		return nil, backend.Errorf(backend.Unavailable, "%w: %w", rest.ErrThrottled, err)
	}
	return c.client.Do(request)
}

func (b *Backend) pacedConfig(regionName string, limit *rate.Limiter) sdk.Config {
	cfg := b.config.Copy()
	cfg.Region = regionName
	const timeout = 30 * time.Second
	paced := pacedClient{client: awshttp.NewBuildableClient().WithTimeout(timeout), limit: limit}
	if b.options.Transport != nil {
		paced.client = &http.Client{Transport: b.options.Transport, Timeout: timeout}
	}
	cfg.HTTPClient = paced
	return cfg
}

// region also serves one that has left the configuration, so that its machines can still be deleted.
func (b *Backend) region(name string) *region {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.regions[name] == nil {
		cfg := b.pacedConfig(name, b.options.Speed.Limit(100*time.Millisecond, 50))
		b.regions[name] = &region{
			name: name, ec2: ec2.NewFromConfig(cfg), ssm: ssm.NewFromConfig(cfg), launches: b.options.Speed.Limit(500*time.Millisecond, 5),
			storage: storagePrices{byType: map[types.VolumeType]storagePrice{}},
		}
	}
	return b.regions[name]
}

// inRegions gathers what fetch finds in each region, side by side.
func inRegions[T any](b *Backend, names []string, fetch func(*region) ([]T, error)) ([]T, error) {
	found, errs := make([][]T, len(names)), make([]error, len(names))
	var fetches sync.WaitGroup
	for i, name := range names {
		fetches.Go(func() { found[i], errs[i] = fetch(b.region(name)) })
	}
	fetches.Wait()
	var all []T
	var failed []string
	var first error
	for i, name := range names {
		all = append(all, found[i]...)
		if errs[i] != nil {
			if failed = append(failed, name); first == nil {
				first = b.classify(errs[i])
			}
		}
	}
	if first != nil {
		return all, fmt.Errorf("%s: %w", strings.Join(failed, ", "), first)
	}
	return all, nil
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// regionsOf are the ones to search: the selector's, or else every configured one.
func (b *Backend) regionsOf(selector backend.Filter) []string {
	if selector.Region != "" {
		return []string{selector.Region}
	}
	return b.options.Regions
}

func named(selector backend.Filter) types.Filter {
	return filter("tag:"+nameTag, cmp.Or(selector.Name, selector.Prefix+"*"))
}
