package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"strings"

	"github.com/labstack/echo/v4"
)

//go:embed templates
var templates embed.FS

// parts holds the layout and what pages share. Each of pages adds its own "content" to a copy.
var parts, pages = parseTemplates()

func parseTemplates() (*template.Template, map[string]*template.Template) {
	shared := template.Must(template.New("").Funcs(formats).ParseFS(templates, "templates/*.html"))
	files, _ := templates.ReadDir("templates/pages") // embedded, so it is there
	parsed := map[string]*template.Template{}
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), ".html")
		parsed[name] = template.Must(template.Must(shared.Clone()).ParseFS(templates, "templates/pages/"+file.Name()))
	}
	return shared, parsed
}

func execute[View any](set *template.Template, name string, view View) ([]byte, error) {
	var html bytes.Buffer
	if err := set.ExecuteTemplate(&html, name, view); err != nil {
		return nil, fmt.Errorf("render a page: %w", err)
	}
	return html.Bytes(), nil
}

// framed is a page's view, which embeds its frame.
type framed interface{ httpStatus() int }

// render sends a whole page, or nothing if its template fails.
func render(c echo.Context, page string, view framed) error {
	html, err := execute(pages[page], "page", view)
	if err != nil {
		return err
	}
	return c.HTMLBlob(view.httpStatus(), html)
}
