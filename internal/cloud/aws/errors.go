package aws

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/offers"
)

const incorrectState, volumeInUse = "IncorrectState", "VolumeInUse"

func errorCode(err error) string {
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		return e.ErrorCode()
	}
	return ""
}

var kindsByCode = map[string]backend.ErrorKind{
	"InsufficientInstanceCapacity": backend.NoCapacity, "InsufficientCapacity": backend.NoCapacity,
	"UnfulfillableCapacity": backend.NoCapacity, "Unsupported": backend.NoCapacity, "SpotMaxPriceTooLow": backend.NoCapacity,
	"InsufficientFreeAddressesInSubnet": backend.NoCapacity, "InsufficientVolumeCapacity": backend.NoCapacity,

	"VcpuLimitExceeded": backend.Quota, "InstanceLimitExceeded": backend.Quota, "MaxSpotInstanceCountExceeded": backend.Quota,
	"VolumeLimitExceeded": backend.Quota, "MaxIOPSLimitExceeded": backend.Quota, "PendingVerification": backend.Quota,

	"AuthFailure": backend.Auth, "UnauthorizedOperation": backend.Auth, "OptInRequired": backend.Auth, "Blocked": backend.Auth,
	"AccessDeniedException": backend.Auth, "UnrecognizedClientException": backend.Auth, "InvalidSignatureException": backend.Auth,
	"InvalidClientTokenId": backend.Auth, "SignatureDoesNotMatch": backend.Auth, "ExpiredToken": backend.Auth,
	"ExpiredTokenException": backend.Auth, "RequestExpired": backend.Auth,

	// A group that was made a moment ago may not show yet.
	"InvalidGroup.NotFound": backend.Unavailable, "InvalidPlacementGroup.Unknown": backend.Unavailable,

	// A volume is still being made, or has yet to be detached.
	incorrectState: backend.Unavailable, volumeInUse: backend.Unavailable,

	// An earlier request with this token made a machine or a volume.
	"IdempotentParameterMismatch": backend.Transient,
}

var throttleCodes = []string{"RequestLimitExceeded", "ThrottlingException", "Throttling"}

// shownError has the text to show, and keeps what AWS said for errorCode.
type shownError struct {
	text  string
	cause error
}

func (e shownError) Error() string { return e.text }
func (e shownError) Unwrap() error { return e.cause }

// classify gives an SDK error its kind, and a text without request IDs or credentials.
func (b *Backend) classify(err error) error {
	if err == nil {
		return nil
	}
	kind, text := backend.KindOf(err), err.Error()
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		status := 0
		if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
			status = response.HTTPStatusCode()
		}
		if text = e.ErrorCode() + ": " + e.ErrorMessage(); e.ErrorCode() == "UnknownError" {
			text = fmt.Sprintf("HTTP %d, with no error of AWS's in it", status)
		}
		switch known := kindsByCode[e.ErrorCode()]; {
		case known != "":
			kind = known
		case status == http.StatusUnauthorized, status == http.StatusForbidden:
			kind = backend.Auth
		case status == http.StatusBadRequest:
			kind = backend.Invalid
		}
	}
	shown := shownError{text: rest.Tidy(text, b.options.AccessKey, b.options.SecretKey, b.options.SessionToken), cause: err}
	if errors.Is(err, rest.ErrThrottled) || slices.Contains(throttleCodes, errorCode(err)) {
		return backend.Errorf(backend.Unavailable, "%w: %w", rest.ErrThrottled, shown)
	}
	return backend.Errorf(kind, "%w", shown)
}

// scoped marks a refused launch with the offers that AWS would refuse for the same reason, where its kind does not tell.
func scoped(err error, offer backend.Offer) error {
	switch errorCode(err) {
	case "VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded":
		return offers.Scope{Region: offer.Region, Family: quotaFamily(offer), Market: offers.MarketOf(offer)}.Refuse(err)
	case "AuthFailure.ServiceLinkedRoleCreationNotPermitted":
		return offers.Scope{Market: offers.Spot}.Refuse(err)
	case "UnauthorizedOperation", "OptInRequired": // policies often allow some regions only
		return offers.Scope{Region: offer.Region}.Refuse(err)
	}
	return err
}

// quotaFamily is the pattern of the instance types that share an offer's vCPU quota.
func quotaFamily(offer backend.Offer) string {
	switch name := offer.InstanceType; {
	case strings.HasPrefix(name, "p") && offer.Spot: // each generation has its own
		return fmt.Sprintf("%.2s*", name)
	case strings.HasPrefix(name, "p"), strings.HasPrefix(name, "g"):
		return name[:1] + "*"
	}
	return "[acdhimrtz]*" // what AWS calls Standard
}
