package web

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"math"
	"mime"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// memoryOutputs gives every run the same files, by path. internal/e2e tests the routes with the real store behind them.
type memoryOutputs map[string]string

var oddNames = []string{`<img src=x onerror="alert(1)">.html`, "a b+c?d#e&f;g", "100%", "a%2Fb", "line\r\nSet-Cookie: x", `back\slash`, "résumé 模型", "\xff"}

var keptFiles = func() memoryOutputs {
	files := memoryOutputs{"model/weights": "0123456789", "model-card.html": "<script>alert(1)</script>", "zz/damaged": strings.Repeat("x", 100_000)}
	for _, name := range oddNames {
		files["odd/"+name] = name
	}
	return files
}()

func (m memoryOutputs) Outputs(context.Context, store.Run) (files []api.Output, err error) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		files = append(files, api.Output{Path: name, Size: int64(len(m[name]))})
	}
	return files, nil
}

// memoryFile fails in its second half if it is damaged.
type memoryFile struct {
	io.ReadSeeker
	damaged bool
}

func (f memoryFile) Close() error { return nil }

func (f memoryFile) Read(into []byte) (int, error) {
	if at, _ := f.Seek(0, io.SeekCurrent); f.damaged && at > 50_000 {
		return 0, errors.New("the disk has gone")
	}
	return f.ReadSeeker.Read(into)
}

func (m memoryOutputs) OpenOutput(_ context.Context, _ store.Run, name string) (io.ReadSeekCloser, error) {
	if _, found := m[name]; !found {
		return nil, refusal.New(refusal.NotFound, "no such output")
	}
	return memoryFile{strings.NewReader(m[name]), name == "zz/damaged"}, nil
}

// WriteOutputs writes only the one file that the prefix names, by default the weights.
func (m memoryOutputs) WriteOutputs(ctx context.Context, w io.Writer, run store.Run, prefix string) error {
	if prefix == "" {
		prefix = "model/weights"
	}
	file, err := m.OpenOutput(ctx, run, prefix)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Name: prefix, Size: int64(len(m[prefix]))}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return errors.Join(err, archive.Close())
}

func TestOutputsAreSavedAndNeverShown(t *testing.T) {
	c := newRig(t).admin
	for name, content := range keptFiles {
		if name == "zz/damaged" {
			continue
		}
		got := c.must(200, "GET P/runs/theirs/outputs/"+(&url.URL{Path: name}).EscapedPath(), "")
		assert.Equal(t, content, got.text)
		assert.Equal(t, "application/octet-stream", got.Header.Get("Content-Type"))
		assert.Equal(t, "nosniff", got.Header.Get("X-Content-Type-Options"))
		assert.Equal(t, "sandbox; default-src 'none'", got.Header.Get("Content-Security-Policy"))
		disposition, parameters, err := mime.ParseMediaType(got.Header.Get("Content-Disposition"))
		require.NoError(t, err)
		assert.Equal(t, []string{"attachment", path.Base(name)}, []string{disposition, parameters["filename"]})
		assert.Equal(t, content, c.must(200, "GET P/runs/theirs/outputs/"+url.PathEscape(name), "").text, "with its slashes escaped too")
	}
	assert.Equal(t, "attachment; filename=theirs-outputs.tar", c.must(200, "GET P/runs/theirs/outputs?format=tar", "").Header.Get("Content-Disposition"))
	for _, missing := range []string{"/nothing", "?format=tar&path=nothing"} {
		assert.Empty(t, c.must(404, "GET P/runs/theirs/outputs"+missing, "").Header.Get("Content-Disposition"))
	}
	c.refused(400, "GET P/runs/theirs/outputs?format=zip", "", "format must be json or tar")
	listed := decoded[api.List[api.Output]](c.must(200, "GET P/runs/theirs/outputs?path=./model/", ""))
	assert.Equal(t, []api.Output{{Path: "model/weights", Size: 10}}, listed.Items)
}

func TestADownloadCanBeResumed(t *testing.T) {
	r := newRig(t)
	const weights = "GET P/runs/theirs/outputs/model/weights"
	rest := r.admin.with("Range", "bytes=7-")
	assert.Equal(t, "789", rest.must(206, weights, "").text)
	r.admin.with("Range", "bytes=10-").must(416, weights, "")
	r.finish(api.Run{ID: theirsID})
	assert.Equal(t, "789", rest.with("If-Range", r.admin.must(200, weights, "").Header.Get("ETag")).must(206, weights, "").text)
	assert.Equal(t, "0123456789", rest.with("If-Range", `"an older run of this name"`).must(200, weights, "").text)
}

func TestADownloadThatFailsDoesNotPassForTheWhole(t *testing.T) {
	c := newRig(t).admin
	for _, line := range []string{"GET P/runs/theirs/outputs/zz/damaged", "GET P/runs/theirs/outputs?format=tar&path=zz/damaged"} {
		_, err := io.ReadAll(c.open(c.request(line, nil)).Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, line)
	}
}

func TestARunsPageLinksEachOutputForUsersAlone(t *testing.T) {
	r := newRig(t)
	r.admin.must(201, "POST P/runs", task+"name: keeps\noutputs: [odd]\n")
	c := r.user("user-1", api.RoleUser).browser()
	page := c.must(200, "GET /runs/keeps?path=odd", "").text
	assert.NotContains(t, page, "<img src=x")
	var downloaded []string
	for _, link := range regexp.MustCompile(`href="([^"]*/outputs/[^"]*)"`).FindAllStringSubmatch(page, -1) {
		downloaded = append(downloaded, c.must(200, "GET "+html.UnescapeString(link[1]), "").text)
	}
	assert.ElementsMatch(t, oddNames, downloaded)
	for _, cursor := range []int{999, math.MaxInt} {
		page := c.must(200, fmt.Sprint("GET /runs/keeps?cursor=", cursor), "").text
		assert.Contains(t, page, "The list ends before this page.")
		assert.NotContains(t, page, "Next page")
	}
	assert.NotContains(t, r.user("viewer", api.RoleViewer).browser().must(200, "GET /runs/keeps", "").text, "weights")
}
