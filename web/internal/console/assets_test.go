package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"
)

func TestTemplatesNeedNothingThatThePolicyForbids(t *testing.T) {
	inline := regexp.MustCompile(`<style|<script>|\s(style|on[a-z]+)=|https?://`)
	names, err := fs.Glob(templates, "templates/pages/*.html")
	require.NoError(t, err)
	shared, err := fs.Glob(templates, "templates/*.html")
	require.NoError(t, err)
	for _, name := range append(names, shared...) {
		text, err := templates.ReadFile(name)
		require.NoError(t, err)
		require.Empty(t, inline.FindAllString(string(text), -1), name)
	}
}

func TestEveryFormThatActsCanTellARepeat(t *testing.T) {
	form := regexp.MustCompile(`(?s)<form [^>]*method="post".*?</form>`)
	// Signing in sets a cookie, which is the same when done twice, and a run has a key of its own.
	harmless := []string{"templates/pages/signin.html", "templates/pages/link.html", "templates/pages/form.html"}
	names, err := fs.Glob(templates, "templates/pages/*.html")
	require.NoError(t, err)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return slices.Contains(harmless, name) }) {
		text, err := templates.ReadFile(name)
		require.NoError(t, err)
		for _, markup := range form.FindAllString(string(text), -1) {
			require.Contains(t, markup, `{{template "once"}}`, name)
		}
	}
}

func TestAssetsAreKeptOnlyUnderTheirOwnVersion(t *testing.T) {
	e := echo.New()
	e.GET("/assets/*", serveAsset)
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		e.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		return reply
	}
	current := get(assetAddress("main.js"))
	require.Equal(t, "text/javascript; charset=utf-8", current.Header().Get(echo.HeaderContentType))
	require.Contains(t, current.Header().Get(echo.HeaderCacheControl), "immutable")

	other := get("/assets/0123456789/main.js")
	require.Equal(t, current.Body.String(), other.Body.String())
	require.Empty(t, other.Header().Get(echo.HeaderCacheControl))
	for _, name := range []string{"vendor", "missing.js", "../templates/layout.html"} {
		require.Equal(t, http.StatusNotFound, get(assetAddress(name)).Code, name)
	}
}
