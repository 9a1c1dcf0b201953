package rest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/web/internal/app"
)

const (
	csvType = "text/csv; charset=utf-8"
	tarType = "application/x-tar"
)

// markAttachment has a browser save the reply, and never show it as a page of Berth's origin.
func markAttachment(header http.Header, name, mediaType string) {
	header.Set(echo.HeaderContentType, mediaType)
	header.Set(echo.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set(echo.HeaderContentSecurityPolicy, "sandbox; default-src 'none'")
	header.Set("X-Accel-Buffering", "no") // or nginx would copy it to its disk
}

// attachment marks the reply at its first write, so that an earlier error is not saved as the file.
type attachment struct {
	response        *echo.Response
	name, mediaType string
}

func (c *call) attachment(name, mediaType string) io.Writer {
	return attachment{c.Response(), name, mediaType}
}

func (a attachment) Write(data []byte) (int, error) {
	if !a.response.Committed {
		markAttachment(a.response.Header(), a.name, a.mediaType)
	}
	return a.response.Write(data)
}

func listOutputs(c *call, p *app.Project) error {
	format, under := c.choice("format", "json", "tar"), c.QueryParam("path")
	outputs, err := p.Outputs(c.ctx, c.path("run"))
	if err := cmp.Or(err, c.bad); err != nil {
		return err
	}
	if format == "json" {
		files, err := outputs.List(c.ctx, under)
		return replyList(c, files, err)
	}
	ctx, cancel := p.WhileAllowed(c.ctx)
	defer cancel()
	if err := outputs.WriteTar(ctx, c.attachment(outputs.Run.Name+"-outputs.tar", tarType), under); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func getOutput(c *call, p *app.Project) error {
	outputs, err := p.Outputs(c.ctx, c.path("run"))
	if err != nil {
		return err
	}
	ctx, cancel := p.WhileAllowed(c.ctx)
	defer cancel()
	file, err := outputs.Open(ctx, c.path("*"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	markAttachment(c.Response().Header(), path.Base(c.path("*")), echo.MIMEOctetStream)
	if outputs.Run.Status.Final() { // its files no longer change, so a download may be resumed with If-Range
		c.Response().Header().Set("ETag", `"`+outputs.Run.ID+`"`)
	}
	if strings.Contains(c.Request().Header.Get("Range"), ",") { // each range would be another request to the store
		c.Request().Header.Del("Range")
	}
	content := &watchedFile{ReadSeeker: file, ctx: ctx}
	http.ServeContent(c.Response(), c.Request(), "", time.Time{}, content)
	return content.failure
}

// watchedFile ends with its context, and keeps the failure that ServeContent would drop.
type watchedFile struct {
	io.ReadSeeker
	ctx     context.Context
	failure error
}

func (f *watchedFile) Read(into []byte) (n int, err error) {
	if err = context.Cause(f.ctx); err == nil {
		n, err = f.ReadSeeker.Read(into)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		f.failure = err
	}
	return n, err
}
