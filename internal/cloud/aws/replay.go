package aws

import (
	"context"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/sleep"
)

const createAttempts = 3

func noRetries(o *ec2.Options) { o.Retryer = sdk.NopRetryer{} }

// replay repeats a create, which its client token makes safe. The SDK's own retries would also
// repeat "sold out", and would report a later refusal as if no earlier attempt could have worked.
func replay[T any](ctx context.Context, b *Backend, create func() (T, error)) (T, error) {
	var doubt error
	for attempt := 1; ; attempt++ {
		made, err := create()
		kind := backend.KindOf(err)
		switch kind {
		case "":
			return made, nil
		case backend.Transient:
			doubt = err
		}
		repeatable := kind == backend.Transient || kind == backend.Unavailable
		if repeatable && attempt < createAttempts && sleep.For(ctx, b.options.Speed.Scale(time.Duration(attempt)*time.Second)) == nil {
			continue
		}
		if doubt != nil {
			return made, doubt
		}
		return made, err
	}
}
