package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// UploadLimit returns the most bytes that the server takes in one archive.
func (c *Client) UploadLimit(ctx context.Context) (int64, error) {
	me, err := c.Whoami(ctx)
	return me.MaxUploadBytes, err
}

// Upload stores those of a submission's archives that the server does not have yet.
func (c *Client) Upload(ctx context.Context, submission *Submission, progress Progress) error {
	for _, archive := range submission.Archives {
		if err := retryTransient(ctx, func() error { return c.upload(ctx, archive, progress) }); err != nil {
			return fmt.Errorf("upload %s: %w", archive.LocalPath, err)
		}
	}
	return nil
}

func (c *Client) upload(ctx context.Context, archive Archive, progress Progress) error {
	r := c.projectRoute("uploads", archive.SHA256)
	if err := do(ctx, c, http.MethodHead, r, none{}); err == nil || Transient(err) {
		return err
	}
	// A refusal of HEAD has no body, so the PUT is left to say why.
	sent := progress("Uploading "+archive.LocalPath, archive.Size)
	defer func() { _ = sent.Close() }()
	request, err := c.newRequest(ctx, http.MethodPut, r, io.TeeReader(io.NewSectionReader(archive.file, 0, archive.Size), sent))
	if err != nil {
		return err
	}
	request.ContentLength = archive.Size
	request.Header.Set("Content-Type", "application/gzip")
	request.Header.Set("Expect", "100-continue") // hear a refusal before sending it all
	response, err := c.send(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
