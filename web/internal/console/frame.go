package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// frame is what every page has around its content.
type frame struct {
	Title string
	// Section is the path of the entry that the navigation marks.
	Section string
	Me      api.Whoami
	Project api.Project
	// Address is where the page fetches itself again, and Stream tells it when. Query is Address's.
	Address, Stream string
	Query           url.Values
	// Failure says why the form in Posted was refused.
	Failure string
	Posted  url.Values
	// Issued is a token that the posted form has made.
	Issued *issuedToken

	path string
	// deed is the last part of the path that Posted was sent to.
	deed      string
	status    int
	namespace string
}

type issuedToken struct {
	Owner, Token string
	ExpiresAt    time.Time
}

// Typed returns what a control held in a deed's form, if that form was refused.
func (f *frame) Typed(deed, control string) string {
	if deed != f.deed {
		return ""
	}
	return f.Posted.Get(control)
}

func (f *frame) httpStatus() int { return cmp.Or(f.status, http.StatusOK) }

// MaySubmit reports whether the user may submit runs.
func (f *frame) MaySubmit() bool { return f.Project.Role.Covers(api.RoleUser) }

// MayAdminister reports whether the user is an admin of the project.
func (f *frame) MayAdminister() bool { return f.Project.Role.Covers(api.RoleAdmin) }

// address sets the pairs of names and values in a copy of the query. An empty value removes its name.
func address(path string, query url.Values, pairs ...string) string {
	merged := url.Values{}
	maps.Copy(merged, query)
	for pair := range slices.Chunk(pairs, 2) {
		if merged.Set(pair[0], pair[1]); pair[1] == "" {
			merged.Del(pair[0])
		}
	}
	return (&url.URL{Path: path, RawQuery: merged.Encode()}).String()
}

// Link leads to a path in this project, with pairs of parameters' names and values.
func (f *frame) Link(path string, pairs ...string) string {
	return address(path, nil, append(pairs, "project", f.Project.Name)...)
}

// RunLink leads to a run, by ID or by name.
func (f *frame) RunLink(run string) string { return f.Link("/runs/" + run) }

// SwitchLink leads to the same section of another project.
func (f *frame) SwitchLink(project string) string {
	return address(cmp.Or(f.Section, "/"), nil, "project", project)
}

// with leads to this page with some parameters changed.
func (f *frame) with(pairs ...string) string { return address(f.path, f.Query, pairs...) }

func (f *frame) workflowLink(id string) string {
	return "/temporal/namespaces/" + url.PathEscape(f.namespace) + "/workflows/" + url.PathEscape(id)
}

// tab is one of a row of views of a page.
type tab struct {
	Label, Address string
	Current        bool
	Count          int
}

// tab leads to the first page of the view in which a parameter has a value.
func (f *frame) tab(label, parameter, value, current string) tab {
	return tab{Label: label, Address: f.with(parameter, value, "cursor", ""), Current: value == current}
}

// pager leads to other pages of a list. Either address may be empty.
type pager struct{ First, Next string }

func (f *frame) pager(nextCursor string) (p pager) {
	if f.Query.Get("cursor") != "" {
		p.First = f.with("cursor", "")
	}
	if nextCursor != "" {
		p.Next = f.with("cursor", nextCursor)
	}
	return p
}

type destination struct {
	Path, Label string
	// Icon is an SVG path in a box of 16.
	Icon   string
	Parted bool
	needs  api.Role
}

var destinations = []destination{
	{"/", "Runs", "M4.5 2.8v10.4L13 8z", false, api.RoleViewer},
	{"/queue", "Queue", "M2.5 4h11M2.5 8h8M2.5 12h5", false, api.RoleViewer},
	{"/fleets", "Fleets", "M2.5 2.5h11v4.2h-11zM2.5 9.3h11v4.2h-11zM5 4.6h.01M5 11.4h.01", false, api.RoleViewer},
	{"/timeline", "Timeline", "M2.5 4h6M6 8h7.5M4 12h6", false, api.RoleViewer},
	{"/offers", "Offers", "M2.5 2.5H8l6 6L8.5 14l-6-6zM5.5 5.5h.01", true, api.RoleViewer},
	{"/costs", "Costs", "M8 1.5v13M11.5 4H6.5a2 2 0 0 0 0 4h3a2 2 0 0 1 0 4H4.5", false, api.RoleViewer},
	{"/secrets", "Secrets", "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2", true, api.RoleUser},
	{"/members", "Members", "M6 7.5a2.3 2.3 0 1 0 0-4.6 2.3 2.3 0 0 0 0 4.6zM1.8 13.5a4.2 3.7 0 0 1 8.4 0M10.8 3a2.3 2.3 0 0 1 0 4.4M12 10a4 4 0 0 1 2.3 3.5", false, api.RoleViewer},
	{"/audit", "Audit trail", "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2", false, api.RoleAdmin},
}

// Destinations lists the pages that the user's role opens.
func (f *frame) Destinations() []destination {
	return slices.DeleteFunc(slices.Clone(destinations), func(d destination) bool { return !f.Project.Role.Covers(d.needs) })
}
