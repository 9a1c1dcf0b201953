package embedded

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/testkit"
)

func newUI(t *testing.T, endpoint connect.Endpoint) *UI {
	ui, err := NewUI(endpoint, func(context.Context, []string) (map[string]string, error) { return nil, nil })
	require.NoError(t, err)
	t.Cleanup(func() { _ = ui.Close() })
	return ui
}

func TestABrowserFollowsTheListToAWorkflow(t *testing.T) {
	t.Parallel()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.Need(t, "chromium", "chromium")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.WindowSize(1400, 900), chromedp.WSURLReadTimeout(2*time.Minute))
	server := start(t, sqliteConfig(t))
	server.startEcho(t)
	server.awaitListed(t, "BerthPriority = 51")
	site := httptest.NewServer(newUI(t, server.Endpoint()))
	defer site.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	defer closeBrowser()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	require.NoError(t, chromedp.Do(ctx,
		chromedp.Navigate(site.URL+"/temporal/"),
		chromedp.Click(chromedp.CSS(`a[href*="/workflows/run%2Fmain%2Fecho/"]`)),
		chromedp.WaitVisible(chromedp.Search(`//h1[contains(., "run/main/echo")]`)),
	))
}

// headerRecorder is a cluster that only notes who is asking.
type headerRecorder struct {
	workflowservice.UnimplementedWorkflowServiceServer
	seen chan metadata.MD
}

func (r headerRecorder) GetSystemInfo(ctx context.Context, _ *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	headers, _ := metadata.FromIncomingContext(ctx)
	r.seen <- headers
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func TestTheClusterGetsItsAPIKeyAndNoneOfTheVisitorsCredentials(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	recorder, server := headerRecorder{seen: make(chan metadata.MD, 1)}, grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(server, recorder)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	ui := newUI(t, connect.Endpoint{Address: listener.Addr().String(), Namespace: "default", APIKey: "cluster-key"})

	request, reply := httptest.NewRequest(http.MethodGet, "/temporal/api/v1/system-info", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer berth-token")
	request.Header.Set("Cookie", "session=berth-token")
	ui.ServeHTTP(reply, request)

	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	headers := <-recorder.seen
	require.Equal(t, []string{"Bearer cluster-key"}, headers.Get("authorization"))
	for name, values := range headers {
		require.NotContains(t, strings.Join(values, " "), "berth-token", name)
	}

	request, reply = httptest.NewRequest(http.MethodPost, "/temporal/api/v1/namespaces/default/workflows/w/terminate", nil), httptest.NewRecorder()
	request.Header.Set("Sec-Fetch-Site", "cross-site")
	ui.ServeHTTP(reply, request)
	require.Equal(t, http.StatusForbidden, reply.Code, "another site cannot act through an admin's browser")
}
