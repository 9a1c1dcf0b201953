package console

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"sync"
	"time"
)

// repeatWindow is how long a form that is sent again gets its first outcome. It also bounds the action.
const repeatWindow = time.Minute

// outcome is all that an action leaves for the reply.
type outcome struct {
	err    error
	issued *issuedToken
	query  url.Values
}

// outcomes are those of recent forms, in this process. A browser shows only the reply to a double
// click's second request, so that one must tell what the first did.
type outcomes struct{ recent sync.Map }

// once does an action, unless the same user has just sent the same form from the same page. An action that failed is done anew.
func (o *outcomes) once(v *visit, action handler) error {
	if !v.Posted.Has("once") {
		return action(v)
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", v.Me.User, v.c.Request().URL, v.Posted.Encode()))
	first, _ := o.recent.LoadOrStore(key, sync.OnceValue(func() outcome {
		requestCtx := v.ctx
		ctx, cancel := context.WithTimeout(context.WithoutCancel(requestCtx), repeatWindow) // the second click cancels the first request
		defer cancel()
		v.ctx = ctx
		err := action(v)
		if v.ctx = requestCtx; err != nil && v.Issued == nil {
			o.recent.Delete(key)
		} else {
			time.AfterFunc(repeatWindow, func() { o.recent.Delete(key) })
		}
		return outcome{err, v.Issued, maps.Clone(v.Query)}
	}))
	result := first.(func() outcome)()
	v.Issued, v.Query = result.issued, maps.Clone(result.query)
	return result.err
}
