package aws

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	hoursPerMonth = 730
	// priceTimeout is short, and a failure is remembered, so that the price list holds up no attach.
	priceTimeout, priceRetryGap = 5 * time.Second, time.Minute
)

// storagePrices are a region's, by type of volume.
type storagePrices struct {
	mu     sync.Mutex
	byType map[types.VolumeType]storagePrice
}

type storagePrice struct {
	perGBMonth float64
	renewAt    time.Time
}

// storagePrice is dollars an hour for each GB, or zero until the price list has answered.
func (b *Backend) storagePrice(ctx context.Context, r *region, volumeType types.VolumeType) float64 {
	r.storage.mu.Lock()
	defer r.storage.mu.Unlock()
	price := r.storage.byType[volumeType]
	if time.Now().Before(price.renewAt) {
		return price.perGBMonth / hoursPerMonth
	}
	ctx, cancel := context.WithTimeout(ctx, priceTimeout)
	defer cancel()
	life := priceRetryGap
	terms := [][2]string{{"regionCode", r.name}, {"productFamily", "Storage"}, {"volumeApiName", string(volumeType)}}
	if err := b.eachProduct(ctx, terms, func(p product) { price.perGBMonth, life = p.price(), catalogueLife }); err != nil {
		slog.Warn("the price of an EBS volume could not be read", "region", r.name, "error", b.classify(err))
	}
	price.renewAt = time.Now().Add(b.options.Speed.Scale(life))
	r.storage.byType[volumeType] = price
	return price.perGBMonth / hoursPerMonth
}
