package browser

import (
	"net/http"
	"testing"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserIsAskedBeforeALinkReplacesItsUser(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	w := signedInWindow(t, r)
	var link api.SignInLink
	r.AddMember("guest", api.RoleUser).API(http.MethodPost, "/api/v1/signin-links", nil, &link)

	w.open(link.Path)
	w.see("form", "You are signed in as admin")
	w.follow("form a")
	w.see("#account", "admin")

	w.open(link.Path)
	w.follow("form button")
	w.see("#account", "guest")
}
