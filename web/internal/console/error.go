package console

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/web/internal/auth"
	"github.com/berth-run/berth/web/internal/problem"
)

type errorPage struct {
	*frame
	Detail string
	// Recheck is the page's status, if it is to fetch itself until that changes.
	Recheck int
}

// ShowError answers a request for a page with what the user may be told of an error.
func ShowError(c echo.Context, err error) error {
	f, ok := c.Get(frameKey).(*frame)
	if !ok {
		f = &frame{}
	}
	failure := problem.From(c.Request(), err)
	f.status, f.Title, f.Failure, f.Address, f.Stream = failure.Status, failure.Title, "", auth.PageOf(c.Request()), ""
	page := errorPage{frame: f, Detail: failure.Detail}
	// A form's failure stays to be read, and an address that is wrong stays wrong.
	if c.Request().Method == http.MethodGet && failure.Status != http.StatusBadRequest {
		page.Recheck = failure.Status
	}
	return render(c, "error", page)
}
