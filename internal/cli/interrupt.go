package cli

import "context"

func (a *app) routeInterrupts(ctx context.Context, cancel context.CancelFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.Interrupts:
		}
		catcher := a.onInterrupt.Load()
		if catcher == nil {
			cancel()
			return
		}
		select {
		case *catcher <- struct{}{}:
		default:
		}
	}
}

// catchInterrupts sends Ctrl-C to the channel, until release is called.
func (a *app) catchInterrupts() (caught <-chan struct{}, release func()) {
	catcher := make(chan struct{}, 1)
	previous := a.onInterrupt.Swap(&catcher)
	return catcher, func() { a.onInterrupt.Store(previous) }
}

// untilInterrupt returns a context that the next Ctrl-C ends, in place of whatever Ctrl-C did before.
func (a *app) untilInterrupt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	caught, release := a.catchInterrupts()
	go func() {
		select {
		case <-caught:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(); release() }
}
