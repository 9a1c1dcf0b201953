package machine

import "context"

// journal keeps the progress of a machine's or a volume's rental in its row.
type journal struct {
	name string
	load func(ctx context.Context, name string) (text string, recorded bool, err error)
	swap func(ctx context.Context, name, previous, next string) (bool, error)
}

func (j journal) Load(ctx context.Context) (string, error) {
	text, _, err := j.load(ctx, j.name)
	return text, err
}

func (j journal) Swap(ctx context.Context, previous, next string) (bool, error) {
	return j.swap(ctx, j.name, previous, next)
}
