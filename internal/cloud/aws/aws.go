// Package aws rents EC2 instances.
package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
	"github.com/aws/smithy-go"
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
	Settings
}

// Settings are the keys of server.yml that only AWS has.
type Settings struct {
	// VPCIDs, by region, come before VPCName, which comes before the default VPC.
	VPCIDs             map[string]string `json:"vpc_ids,omitempty"`
	VPCName            string            `json:"vpc_name,omitempty"`
	PublicIPs          *bool             `json:"public_ips,omitempty"`
	IAMInstanceProfile string            `json:"iam_instance_profile,omitempty"`
	OSImages           OSImages          `json:"os_images,omitzero"`
}

func (s Settings) public() bool { return s.PublicIPs == nil || *s.PublicIPs }

// Backend is one AWS account.
type Backend struct {
	options     Options
	config      sdk.Config
	prices      *pricing.Client
	mu          sync.Mutex
	regionsByID map[string]*region
}

// region holds what is per region: clients, rate limits and the catalogue.
type region struct {
	name      string
	ec2       *ec2.Client
	ssm       *ssm.Client
	launches  *rate.Limiter
	catalogue catalogue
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
	b := &Backend{options: options, config: cfg, regionsByID: map[string]*region{}}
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
	cfg.Credentials = sortedCredentials{cfg.Credentials}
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

// sortedCredentials marks a failure to find credentials, which the SDK reports as plain text.
type sortedCredentials struct{ source sdk.CredentialsProvider }

func (c sortedCredentials) Retrieve(ctx context.Context) (sdk.Credentials, error) {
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
	cfg.HTTPClient = pacedClient{client: awshttp.NewBuildableClient().WithTimeout(30 * time.Second), limit: limit}
	return cfg
}

// region also serves one that has left the configuration, so that its machines can still be deleted.
func (b *Backend) region(name string) *region {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.regionsByID[name] == nil {
		cfg := b.pacedConfig(name, b.options.Speed.Limit(100*time.Millisecond, 50))
		b.regionsByID[name] = &region{
			name: name, ec2: ec2.NewFromConfig(cfg), ssm: ssm.NewFromConfig(cfg), launches: b.options.Speed.Limit(500*time.Millisecond, 5),
		}
	}
	return b.regionsByID[name]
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
				first = b.sorted(errs[i])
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

func errorCode(err error) string {
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		return e.ErrorCode()
	}
	return ""
}

var kindsByCode = map[string]backend.ErrorKind{
	"InsufficientInstanceCapacity": backend.NoCapacity, "InsufficientCapacity": backend.NoCapacity,
	"UnfulfillableCapacity": backend.NoCapacity, "Unsupported": backend.NoCapacity, "SpotMaxPriceTooLow": backend.NoCapacity,
	"InsufficientFreeAddressesInSubnet": backend.NoCapacity,

	"VcpuLimitExceeded": backend.Quota, "InstanceLimitExceeded": backend.Quota, "MaxSpotInstanceCountExceeded": backend.Quota,
	"VolumeLimitExceeded": backend.Quota, "PendingVerification": backend.Quota,

	"AuthFailure": backend.Auth, "UnauthorizedOperation": backend.Auth, "OptInRequired": backend.Auth, "Blocked": backend.Auth,
	"AccessDeniedException": backend.Auth, "UnrecognizedClientException": backend.Auth, "InvalidSignatureException": backend.Auth,
	"InvalidClientTokenId": backend.Auth, "SignatureDoesNotMatch": backend.Auth, "ExpiredToken": backend.Auth,
	"ExpiredTokenException": backend.Auth, "RequestExpired": backend.Auth,

	// A group that was made a moment ago may not show yet.
	"InvalidGroup.NotFound": backend.Unavailable, "InvalidPlacementGroup.Unknown": backend.Unavailable,

	// An earlier request with this token made a machine.
	"IdempotentParameterMismatch": backend.Transient,
}

var throttleCodes = []string{"RequestLimitExceeded", "ThrottlingException", "Throttling"}

// sorted gives an SDK error its kind, and a text without request IDs or credentials.
func (b *Backend) sorted(err error) error {
	if err == nil {
		return nil
	}
	kind, text, throttled := backend.KindOf(err), err.Error(), errors.Is(err, rest.ErrThrottled)
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		text, throttled = e.ErrorCode()+": "+e.ErrorMessage(), slices.Contains(throttleCodes, e.ErrorCode())
		response, _ := errors.AsType[*awshttp.ResponseError](err)
		switch known := kindsByCode[e.ErrorCode()]; {
		case known != "":
			kind = known
		case response != nil && response.HTTPStatusCode() == http.StatusBadRequest:
			kind = backend.Invalid
		}
	}
	text = rest.Tidy(text, b.options.AccessKey, b.options.SecretKey, b.options.SessionToken)
	if throttled {
		return backend.Errorf(backend.Unavailable, "%w: %s", rest.ErrThrottled, text)
	}
	return backend.Errorf(kind, "%s", text)
}
