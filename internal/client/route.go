package client

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// route is a path and query below the server's address.
type route string

func serverRoute(segments ...string) route {
	path := "/api/v1"
	for _, segment := range segments {
		escaped := url.PathEscape(segment)
		if strings.Trim(segment, ".") == "" { // a proxy would read these as steps through the path
			escaped = strings.Repeat("%2E", len(segment))
		}
		path += "/" + escaped
	}
	return route(path)
}

func (c *Client) projectRoute(segments ...string) route {
	return serverRoute(append([]string{"projects", c.entry.Name}, segments...)...)
}

// with adds a parameter, unless its value is empty.
func (r route) with(key, value string) route {
	switch {
	case value == "":
		return r
	case strings.Contains(string(r), "?"):
		r += "&"
	default:
		r += "?"
	}
	return r + route(key+"="+url.QueryEscape(value))
}

func (r route) withInt(key string, value int) route { return r.with(key, fmt.Sprint(value)) }

func (r route) withTime(key string, value time.Time) route {
	if value.IsZero() {
		return r
	}
	return r.with(key, value.UTC().Format(time.RFC3339Nano))
}
