package console

import (
	"path"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

// outputsView is a page of the files that a run has kept under one folder.
type outputsView struct {
	// Trail leads to the folders above, and ends with this one.
	Trail   []tab
	Entries []outputEntry
	Total   outputEntry
	TarLink string
	Pager   pager
	// Problem says why the files could not be listed.
	Problem string
}

// outputEntry is a file, or a folder with the sum of the files under it.
type outputEntry struct {
	Name, Address string
	Folder        bool
	Files         int
	Size          int64
}

func readOutputs(v *visit, run api.Run) (*outputsView, error) {
	offset, err := number("cursor", v.Query.Get("cursor"))
	if err != nil {
		return nil, err
	}
	outputs, err := v.project.Outputs(v.ctx, run.ID)
	if refusal.KindOf(err) == refusal.Forbidden { // the run is private
		return &outputsView{Problem: v.explain(err)}, nil
	} else if err != nil {
		return nil, err
	}
	folder := app.CleanPath(v.Query.Get("path"))
	view := &outputsView{TarLink: v.runAPI(run.ID, "outputs", "format", "tar", "path", folder)}
	for above := folder; above != ""; above = app.CleanPath(path.Dir(above)) {
		view.Trail = append([]tab{v.tab(path.Base(above), "path", above, folder)}, view.Trail...)
	}
	if folder != "" {
		view.Trail = append([]tab{v.tab("All", "path", "", folder)}, view.Trail...)
	}
	files, err := outputs.List(v.ctx, folder)
	if err != nil { // the rest of the page does not need the blob store
		view.Problem = v.explain(err)
	}
	entries := entriesOf(files, folder)
	for _, entry := range entries {
		view.Total.Files, view.Total.Size = view.Total.Files+entry.Files, view.Total.Size+entry.Size
	}
	offset = min(offset, len(entries))
	for _, entry := range entries[offset:min(offset+pageLength, len(entries))] {
		if whole := path.Join(folder, entry.Name); entry.Folder {
			entry.Address = v.with("path", whole, "cursor", "")
		} else {
			entry.Address = v.runAPI(run.ID, "outputs/"+whole)
		}
		view.Entries = append(view.Entries, entry)
	}
	view.Pager = v.offsetPager(offset, len(entries))
	return view, nil
}

// entriesOf lists the sorted files under a folder. If they do not fit on a page, those in each subfolder share an entry.
func entriesOf(files []api.Output, folder string) (entries []outputEntry) {
	for _, file := range files {
		if file.Path == folder {
			continue
		}
		entry := outputEntry{Name: strings.TrimPrefix(file.Path, folder+"/"), Files: 1, Size: file.Size}
		if len(files) > pageLength {
			entry.Name, _, entry.Folder = strings.Cut(entry.Name, "/")
		}
		if last := len(entries) - 1; last >= 0 && entry.Folder && entries[last].Folder && entries[last].Name == entry.Name {
			entries[last].Files, entries[last].Size = entries[last].Files+1, entries[last].Size+file.Size
		} else {
			entries = append(entries, entry)
		}
	}
	return entries
}
