package embedded

import (
	"fmt"
	"io/fs"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/api"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/berth-run/berth/internal/temporal/connect"
)

const uiPath = "/temporal"

// uiPolicy stands in for the policy that the UI drops under a path. It also keeps the page from calling home.
const uiPolicy = "default-src 'self'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; " +
	"img-src 'self' data:; font-src 'self' data:; manifest-src 'self' data:; worker-src 'self' blob:; " +
	"object-src 'none'; base-uri 'self'; frame-ancestors 'self'"

// UI is Temporal's web UI for any cluster. It takes requests whose path starts with /temporal/, and
// authenticates nobody: whoever reaches it acts with the endpoint's credentials.
type UI struct {
	http.Handler
	conn *grpc.ClientConn
}

// NewUI builds the UI from its parts, because its own server opens a port that is open to all.
func NewUI(endpoint connect.Endpoint, names RunNames) (*UI, error) {
	conn, err := endpoint.Connect(names.intercept)
	if err != nil {
		return nil, err
	}
	e, err := uiRoutes(endpoint, conn)
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("set up Temporal UI: %w", err)
	}
	return &UI{Handler: http.NewCrossOriginProtection().Handler(e), conn: conn}, nil
}

// Close ends the UI's connection to the cluster.
func (u *UI) Close() error { return u.conn.Close() }

func uiRoutes(endpoint connect.Endpoint, conn *grpc.ClientConn) (*echo.Echo, error) {
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
		PublicPath:           uiPath,
		EnableUI:             true,
		DefaultNamespace:     endpoint.Namespace,
		DisableNewsFetch:     true,
		BatchActionsDisabled: true,
		// A reset would replay a run's or a broker's past over leases that have since moved on.
		WorkflowResetDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}
	e := echo.New()
	e.Pre(route.PublicPath(uiPath))
	e.Use(middleware.Recover(), middleware.Gzip(), guardUI)

	v1 := e.Group("/api/v1")
	v1.GET("/settings", api.GetSettings(settings))
	v1.GET("/releases", api.GetLatestReleases(settings, api.NewReleaseChecker())) // answers "none" unless told to look
	v1.GET("/ui-extensions", api.GetUIExtensions(settings, nil))
	v1.GET(api.WorkflowRawHistoryUrl, api.WorkflowRawHistoryHandler(workflowservice.NewWorkflowServiceClient(conn)))
	v1.Any("/*", api.TemporalAPIHandler(settings, nil, conn))
	route.SetRenderRoute(e, "/")
	return e, route.SetUIRoutes(e, uiPath, assets, settings)
}

// guardUI keeps Berth's credentials from being forwarded to the cluster, and sets the page's policy.
func guardUI(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Request().Header.Del("Authorization")
		c.Request().Header.Del("Cookie")
		c.Response().Before(func() {
			c.Response().Header().Add("Content-Security-Policy", uiPolicy)
			c.Response().Header().Set("X-Frame-Options", "SAMEORIGIN") // it shows summaries in frames
		})
		return next(c)
	}
}
