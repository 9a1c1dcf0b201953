// Command webhook posts a message to a URL whenever a run finishes. The body suits Slack's incoming webhooks.
//
// List it in server.yml, and restart berthd:
//
//	hooks:
//	  - {point: after_finish, activity: Notify, task_queue: webhook, timeout: 5m, on_failure: ignore}
//
// Then, as a server admin:
//
//	eval "$(berth temporal env)"
//	WEBHOOK_URL=https://chat.example.com/hooks/KEY go run ./examples/webhook
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/worker"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	address, err := url.ParseRequestURI(os.Getenv("WEBHOOK_URL"))
	if err != nil {
		return errors.New("WEBHOOK_URL must be the URL to post to")
	}
	w, err := worker.New(ctx, "webhook")
	if err != nil {
		return err
	}
	w.AfterFinish("Notify", func(ctx context.Context, in hook.AfterFinishInput) error { return notify(ctx, address, in) })
	return w.Run(ctx)
}

func notify(ctx context.Context, address *url.URL, in hook.AfterFinishInput) error {
	text := fmt.Sprintf("%s/%s of %s: %s (%s)", in.Run.Project, in.Run.Name, in.Run.User, in.Status, in.Reason)
	body, err := json.Marshal(map[string]string{"text": text})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", in.Run.ID) // a hook may be called twice
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("post: %w", errors.Unwrap(err)) // without the URL, which is a secret: the run's owner sees this
	}
	defer func() { _ = response.Body.Close() }()

	refused := fmt.Errorf("the webhook answered %s", response.Status)
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return refused // Berth calls again
	default:
		return worker.Permanent(refused)
	}
}
