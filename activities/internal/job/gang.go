package job

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/wire"
)

// RunGang is Run for many ranks at once.
func (a *Activities) RunGang(ctx context.Context, order wire.GangOrder) ([]wire.RankResult, error) {
	return runRanks(ctx, order, a.Run)
}

func runRanks(ctx context.Context, gang wire.GangOrder, run func(context.Context, wire.JobOrder) (wire.JobResult, error)) ([]wire.RankResult, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	ranks, watching := errgroup.WithContext(ctx)
	news := make(chan wire.RankResult, 2*len(gang.Ranks))
	for _, rank := range gang.Ranks {
		ranks.Go(func() error {
			// A rank that has started is watched on, since it may fail while another still pulls its image.
			for order := gang.OfRank(rank); ; order.Until = wire.Ended {
				result, err := run(watching, order)
				if err != nil {
					return err
				}
				if news <- (wire.RankResult{Rank: rank, JobResult: result}); result.Reached == wire.Ended {
					return nil
				}
			}
		})
	}

	var results []wire.RankResult
	for reached, decided := map[int]bool{}, false; !decided && len(reached) < len(gang.Ranks); {
		select {
		case <-watching.Done():
			return nil, cmp.Or(ranks.Wait(), ctx.Err())
		case result := <-news:
			results, reached[result.Rank], decided = append(results, result), true, gang.Decisive(result)
		}
	}
	leave()
	_ = ranks.Wait() // the next activity meets again whatever the watches that are left have met
	return results, nil
}
