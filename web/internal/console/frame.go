package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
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
	// Faults places what is wrong with a configuration in that form.
	Faults []spec.Problem
	Posted url.Values
	// Issued is a token that the posted form has made.
	Issued *issuedToken

	path string
	// action is the last part of the path that Posted was sent to.
	action    string
	status    int
	namespace string
}

type issuedToken struct {
	Owner, Token string
	ExpiresAt    time.Time
}

// Typed returns what a control held in an action's form, if that form was refused.
func (f *frame) Typed(action, control string) string {
	if action != f.action {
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

// runAPI leads to a download under a run's route in the API, which takes the session too.
func (f *frame) runAPI(runID, rest string, pairs ...string) string {
	return address("/api/v1/projects/"+f.Project.Name+"/runs/"+runID+"/"+rest, nil, pairs...)
}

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

// offsetPager is pager for a list whose cursor is a number of rows to skip.
func (f *frame) offsetPager(offset, total int) pager {
	if offset >= total-pageLength {
		return f.pager("")
	}
	return f.pager(strconv.Itoa(offset + pageLength))
}
