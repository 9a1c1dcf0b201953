package console

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/berth-run/berth/internal/refusal"
)

func stopRun(v *visit) error {
	return v.project.Stop(v.ctx, v.c.Param("run"), v.Posted.Get("abort") == "true")
}

func retryRun(v *visit) error { return v.project.Retry(v.ctx, v.c.Param("run")) }

func setHeld(held bool) handler {
	return func(v *visit) error {
		_, err := v.project.SetHeld(v.ctx, v.c.Param("run"), held)
		return err
	}
}

func postedPriority(v *visit) (int, error) {
	if v.Posted.Get("priority") == "" {
		return 0, refusal.New(refusal.Invalid, "give a priority from 0 to 100")
	}
	return number("priority", v.Posted.Get("priority"))
}

func setPriority(v *visit) error {
	priority, err := postedPriority(v)
	if err == nil {
		_, err = v.project.SetPriority(v.ctx, v.c.Param("run"), priority)
	}
	return err
}

// rerun leads to the new run. A form that is sent twice makes one, in whichever process it arrives.
func rerun(v *visit) error {
	key := ""
	if v.Posted.Has("once") {
		key = fmt.Sprintf("form-%x", sha256.Sum256([]byte(v.path+v.Posted.Encode())))
	}
	again, err := v.project.Rerun(v.ctx, v.c.Param("run"), v.Posted.Get("failed") == "true", key)
	if err != nil {
		v.fail(err)
		return showRun(v)
	}
	return v.c.Redirect(http.StatusSeeOther, v.RunLink(again.ID))
}

func scaleRun(v *visit) error {
	replicas := strings.TrimSpace(v.Posted.Get("replicas"))
	if replicas == "" {
		return refusal.New(refusal.Invalid, "give a number of replicas, or a range such as 0..4")
	}
	_, err := v.project.Scale(v.ctx, v.c.Param("run"), replicas)
	return err
}

func restartRun(v *visit) error {
	_, err := v.project.Restart(v.ctx, v.c.Param("run"))
	return err
}
