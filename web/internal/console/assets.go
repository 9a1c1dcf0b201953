package console

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/labstack/echo/v4"
)

//go:embed assets
var assets embed.FS

// assetVersion is part of every asset's address, so browsers may keep them for good.
var assetVersion = digest(assets)

// The system's MIME tables are not relied on: a script with the wrong type is not run.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".LICENSE": "text/plain; charset=utf-8",
}

func digest(files embed.FS) string {
	sum := sha256.New()
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := files.ReadFile(name) // only a folder fails
		sum.Write(content)
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)[:5])
}

func assetAddress(name string) string { return "/assets/" + assetVersion + "/" + name }

func serveAsset(c echo.Context) error {
	version, name, _ := strings.Cut(c.Param("*"), "/")
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return echo.ErrNotFound
	}
	// During an upgrade, another process may have rendered the page.
	if version == assetVersion {
		c.Response().Header().Set(echo.HeaderCacheControl, "public, max-age=31536000, immutable")
	}
	return c.Blob(http.StatusOK, assetTypes[path.Ext(name)], content)
}
