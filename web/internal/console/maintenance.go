package console

import (
	"errors"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
)

func drain(v *visit) error {
	request, err := postedInstance(v)
	if err != nil {
		return err
	}
	request.Evict, request.Reason = v.Posted.Get("evict") == "true", v.Posted.Get("reason")
	if err := errors.Join(v.instant("at", &request.At), v.instant("until", &request.Until)); err != nil {
		return refusal.New(refusal.Invalid, "the window's times could not be read: the page needs its script to tell their time zone")
	}
	return v.project.Drain(v.ctx, v.Posted.Get("fleet"), request)
}

func undrain(v *visit) error {
	request, err := postedInstance(v)
	if err != nil {
		return err
	}
	return v.project.Undrain(v.ctx, v.Posted.Get("fleet"), request)
}

func accept(v *visit) error {
	return v.project.Accept(v.ctx, v.Posted.Get("fleet"), v.Posted.Get("instance"))
}

func postedInstance(v *visit) (api.InstanceRequest, error) {
	request := api.InstanceRequest{Instance: strings.TrimSpace(v.Posted.Get("instance"))}
	if v.Posted.Get("gpu") == "" {
		return request, nil
	}
	gpu, err := number("the GPU", v.Posted.Get("gpu"))
	request.GPU = &gpu
	return request, err
}

// instant reads a datetime-local control, unless it is empty. Its own value has no zone, so main.js posts it in UTC as well.
func (v *visit) instant(control string, into *time.Time) error {
	if v.Posted.Get(control) == "" {
		return nil
	}
	return into.UnmarshalText([]byte(v.Posted.Get(control + "_utc")))
}
