package host

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// upload is a repo or an archive that is staged in the job's folder under a name.
type upload struct {
	name, path string
	// mode is an IfExists for a repo, and "merge" for files.
	mode string
}

func (j Job) uploads() []upload {
	var uploads []upload
	if j.Repo != nil {
		uploads = append(uploads, upload{"repo", j.Repo.Path, string(cmp.Or(j.Repo.IfExists, IfExistsError))})
	}
	for i, archive := range j.Archives {
		mode := "merge"
		if archive.IsRepo {
			mode = string(cmp.Or(archive.IfExists, IfExistsError))
		}
		uploads = append(uploads, upload{strconv.Itoa(i), archive.Path, mode})
	}
	return uploads
}

// eachUpload is the body of a function that calls its argument for each upload.
func (j Job) eachUpload() []string {
	var calls []string
	for _, u := range j.uploads() {
		calls = append(calls, `"$1" `+u.name+" "+location(u.path)+" "+quote(u.mode))
	}
	return calls
}

// mayPlaceOnHost reports whether an upload may land on the host, outside the job's own folder.
func (j Job) mayPlaceOnHost() bool {
	return slices.ContainsFunc(j.uploads(), func(u upload) bool {
		if j.Container != nil {
			return len(j.Container.Mounts) > 0
		}
		return j.WorkingDir != "" || strings.HasPrefix(u.path, "~") || !filepath.IsLocal(path.Clean(u.path))
	})
}

// describeLedger adds to the spec the copy of scripts/ledger.sh that a job needs if it may place files on the host.
func (j Job) describeLedger(s *source) {
	var ledger source
	if j.mayPlaceOnHost() {
		ledger.WriteString(script("ledger"))
		ledger.set("origin", "uploaded")
		if j.Repo != nil {
			address, _ := j.Repo.split()
			ledger.set("origin", address)
		}
		if j.Container != nil {
			ledger.function("each_volume", j.Container.eachVolume()...)
		}
	}
	s.set("ledger_script", ledger.String())
}

// eachVolume is the body of a function that calls its argument for each mount, the innermost first.
func (c *Container) eachVolume() []string {
	var calls []string
	for _, m := range slices.SortedStableFunc(slices.Values(c.Mounts), func(a, b Mount) int { return len(path.Clean(b.Path)) - len(path.Clean(a.Path)) }) {
		calls = append(calls, `"$1" `+words(path.Clean(m.Path), strings.TrimSuffix(path.Clean(m.HostPath), "/")))
	}
	return calls
}
