package console

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/console/draft"
)

const (
	starter = "type: task\ncommands:\n  - echo \"Hello from $BERTH_RUN_NAME\"\nretry: no-capacity\n"
	// offersInPlan is as many as berth apply shows.
	offersInPlan = 3
)

type formPage struct {
	*frame
	Sections []draft.Section
	Draft    draft.Draft
	// Key makes a form that is sent twice submit one run.
	Key string
	// Shown is the fields' values as JSON. It comes back with the form, and tells which fields were edited.
	Shown string
	// Source is the run that is resubmitted.
	Source *app.Template
}

func showForm(v *visit) error {
	if err := v.project.Need(api.RoleUser, "submit runs"); err != nil {
		return err
	}
	from := v.Query.Get("from")
	if from == "" {
		return renderForm(v, formPage{Draft: draft.Read(starter)})
	}
	source, err := v.project.Template(v.ctx, from)
	if err != nil {
		return err
	}
	text, err := source.Config().YAML()
	if err != nil {
		return err
	}
	return renderForm(v, formPage{Draft: draft.ReadCompleted(string(text), source.Complete), Source: source})
}

// postedSource returns the run that a form was copied from. It is nil if there is none or it has been
// deleted since, and the form then asks for the values that it lacks.
func postedSource(v *visit) (*app.Template, error) {
	if v.Posted.Get("from") == "" {
		return nil, nil
	}
	source, err := v.project.Template(v.ctx, v.Posted.Get("from"))
	if refusal.KindOf(err) == refusal.NotFound {
		return nil, nil
	}
	return source, err
}

func renderForm(v *visit, page formPage) error {
	values := map[string]string{}
	for path, state := range page.Draft.Fields {
		values[path] = state.Value
	}
	shown, err := json.Marshal(values)
	if err != nil {
		return err
	}
	page.frame, page.Sections, page.Shown = v.page("New run", "/"), draft.Sections, string(shown)
	if page.Key == "" {
		page.Key = rand.Text()
	}
	return render(v.c, "form", page)
}

// postedDraft merges the fields that differ from what they last showed into the posted YAML.
func postedDraft(v *visit) (draft.Draft, error) {
	if err := v.project.Need(api.RoleUser, "submit runs"); err != nil {
		return draft.Draft{}, err
	}
	var shown map[string]string
	if text := v.Posted.Get("shown"); text != "" && json.Unmarshal([]byte(text), &shown) != nil {
		return draft.Draft{}, refusal.New(refusal.Invalid, "the form is damaged: load it again")
	}
	changed := map[string]string{}
	for path, before := range shown {
		if v.Posted.Has(path) && v.text(path) != before {
			changed[path] = v.text(path)
		}
	}
	edited, err := draft.Edit(v.text("yaml"), changed)
	if err != nil {
		return edited, err
	}
	source, err := postedSource(v)
	if source == nil || err != nil {
		return edited, err
	}
	return draft.ReadCompleted(edited.YAML, source.Complete), nil
}

// checkedForm is what form.js is told after an edit.
type checkedForm struct {
	YAML   string                 `json:"yaml"`
	Fields map[string]draft.State `json:"fields"`
	// Problems is HTML, and Lines are those with errors.
	Problems string `json:"problems"`
	Lines    []int  `json:"lines"`
}

func checkForm(v *visit) error {
	d, err := postedDraft(v)
	if err != nil {
		return err
	}
	problems, err := execute(parts, "problems", d)
	if err != nil {
		return err
	}
	checked := checkedForm{YAML: d.YAML, Fields: d.Fields, Problems: string(problems)}
	for _, fault := range d.Errors {
		checked.Lines = append(checked.Lines, fault.Line)
	}
	return v.c.JSON(http.StatusOK, checked)
}

type planView struct {
	api.Plan
	Reason *whyView
	// Absent says why there is no plan.
	Absent string
}

func planForm(v *visit) error {
	d, err := postedDraft(v)
	if err != nil {
		return err
	}
	var view planView
	if len(d.Errors) > 0 {
		view.Absent = "The plan appears once the errors are mended."
	} else if view.Plan, err = v.project.Plan(v.ctx, d.Config, offersInPlan); err != nil {
		view.Absent = v.explain(err)
	} else if err := v.project.CheckUploads(v.ctx, d.Config.Run); err != nil {
		view.Refusal, view.Instances = v.explain(err), nil
	} else if view.Why != nil {
		view.Reason = &whyView{*view.Why, v.frame}
	}
	html, err := execute(parts, "plan", view)
	if err != nil {
		return err
	}
	return v.c.HTMLBlob(http.StatusOK, html)
}

func submitForm(v *visit) error {
	d, err := postedDraft(v)
	if err != nil {
		return err
	}
	page := formPage{Draft: d, Key: strings.TrimSpace(v.Posted.Get("key"))}
	if page.Source, err = postedSource(v); err != nil {
		return err
	}
	if len(d.Errors) > 0 {
		v.fail(refusal.New(refusal.Invalid, "Nothing was submitted: mend the errors marked below."))
		return renderForm(v, page)
	}
	key := ""
	if page.Key != "" { // a form that is edited and sent again is another run
		key = fmt.Sprintf("form-%x", sha256.Sum256([]byte(page.Key+d.YAML)))
	}
	run, err := apply(v, d.Config, key)
	if err != nil {
		v.fail(err)
		return renderForm(v, page)
	}
	// The fragment tells drafts.js which draft has become a run.
	return v.c.Redirect(http.StatusSeeOther, v.RunLink(run.ID)+"#submitted-"+url.PathEscape(page.Key))
}

// apply does what the plan said: it submits a run, or updates the active one of that name.
func apply(v *visit, config spec.Config, key string) (api.Run, error) {
	run, refused := v.project.Submit(v.ctx, config, key)
	if refusal.KindOf(refused) != refusal.Conflict {
		return run, refused
	}
	if plan, err := v.project.Plan(v.ctx, config, 0); err == nil && plan.Action == api.ActionUpdate {
		return v.project.Update(v.ctx, config.Name(), config)
	}
	return run, refused
}
