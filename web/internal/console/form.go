package console

import (
	"cmp"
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
	starter = "type: task\ncommands:\n  - echo \"Hello from $BERTH_RUN_NAME\"\n"
	// starterRetry is left out where it would hide the policy's default.
	starterRetry = "retry: no-capacity\n"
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
		return showFreshForm(v)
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

func showFreshForm(v *visit) error {
	policy, err := v.project.Policy(v.ctx)
	if err != nil {
		return err
	}
	text := starter
	if policy.Config.Defaults["retry"] == nil {
		text += starterRetry
	}
	return renderForm(v, formPage{Draft: draft.Read(text)})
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
	policy, err := v.project.Policy(v.ctx)
	if err != nil {
		return err
	}
	page.frame, page.Sections, page.Shown = v.page("New run", "/"), draft.SectionsWith(policy.Config.Defaults), string(shown)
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
	// Problems is HTML.
	Problems string `json:"problems"`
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
	return v.c.JSON(http.StatusOK, checkedForm{YAML: d.YAML, Fields: d.Fields, Problems: string(problems)})
}

// planView is one run's plan. Heading is set for a sweep, and in a pipeline.
type planView struct {
	api.Plan
	Heading string
	Reason  *whyView
	// Absent says why there is no plan.
	Absent string
}

func planForm(v *visit) error {
	d, err := postedDraft(v)
	if err != nil {
		return err
	}
	html, err := execute(parts, "plans", planViews(v, d))
	if err != nil {
		return err
	}
	return v.c.HTMLBlob(http.StatusOK, html)
}

func planViews(v *visit, d draft.Draft) (views []planView) {
	if len(d.Errors) > 0 {
		return []planView{{Absent: "The plan appears once the errors are mended."}}
	}
	plans, err := plansOf(v, d.Configs)
	if err != nil {
		return []planView{{Absent: v.explain(err)}}
	}
	for i, config := range d.Configs {
		view := planView{Plan: plans[i]}
		if len(plans) > 1 {
			view.Heading = cmp.Or(config.Name(), fmt.Sprint("Run ", i+1))
		}
		if config.Run.Sweep != nil {
			view.Heading = strings.TrimPrefix(view.Heading+": ", ": ") + "A sweep of " + plural(config.Run.Sweep.Total(), "point")
		}
		if err := v.project.CheckUploads(v.ctx, config.Run); err != nil {
			view.Refusal, view.Instances = v.explain(err), nil
		} else if view.Why != nil {
			view.Reason = &whyView{*view.Why, v.frame}
		}
		views = append(views, view)
	}
	return views
}

func plansOf(v *visit, configs []spec.Config) ([]api.Plan, error) {
	if len(configs) > 1 {
		return v.project.PlanAll(v.ctx, configs, offersInPlan)
	}
	plan, err := v.project.Plan(v.ctx, configs[0], offersInPlan)
	return []api.Plan{plan}, err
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
	run, err := apply(v, d.Configs, key)
	if err != nil {
		v.fail(err)
		return renderForm(v, page)
	}
	// The fragment tells drafts.js which draft has become a run.
	return v.c.Redirect(http.StatusSeeOther, v.RunLink(run.ID)+"#submitted-"+url.PathEscape(page.Key))
}

// apply does what the plan said: it submits a run, or updates the active one of that name. Of a pipeline it returns the first run.
func apply(v *visit, configs []spec.Config, key string) (api.Run, error) {
	if len(configs) > 1 {
		runs, err := v.project.SubmitAll(v.ctx, configs, key)
		if err != nil {
			return api.Run{}, err
		}
		return runs[0], nil
	}
	config := configs[0]
	run, refused := v.project.Submit(v.ctx, config, key)
	if refusal.KindOf(refused) != refusal.Conflict {
		return run, refused
	}
	if plan, err := v.project.Plan(v.ctx, config, 0); err == nil && plan.Action == api.ActionUpdate {
		return v.project.Update(v.ctx, config.Name(), config)
	}
	return run, refused
}
