package spec

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var absolutePath = lineText.then(func(v value, text string) string {
	if !path.IsAbs(text) {
		v.invalid("an absolute path", "start it with /")
	} else if slices.Contains(strings.Split(text, "/"), "..") {
		v.fail(quote(text)+" has .. in it", "write the path out")
	}
	return text
})

// jobPath is absolute, under ~, or relative to the working directory.
var jobPath = lineText.then(func(v value, text string) string {
	if strings.HasPrefix(text, "~") && text != "~" && !strings.HasPrefix(text, "~/") {
		v.fail(quote(text)+" names another user's home", "write ~/ or an absolute path")
	}
	return text
})

// rootedPath is absolute or under ~.
var rootedPath = jobPath.then(func(v value, text string) string {
	if !path.IsAbs(text) && !strings.HasPrefix(text, "~") {
		v.invalid("an absolute path", "start it with / or ~/")
	} else if slices.Contains(strings.Split(text, "/"), "..") {
		v.fail(quote(text)+" has .. in it", "write the path out")
	}
	return text
})

var (
	uploadHash = matching(`^[0-9a-f]{64}$`, "a SHA-256 hash", "leave it to berth apply, or write 64 lower-case hex digits")
	hostPath   = withReferences(inVolume, absolutePath)
)

var windowsDrive = regexp.MustCompile(`^[A-Za-z]:\\`)

// cutLocal splits local:remote, where the colon of C:\ belongs to the local path.
func cutLocal(text string) (local, remote string, found bool) {
	drive := windowsDrive.FindString(text)
	local, remote, found = strings.Cut(text[len(drive):], ":")
	return drive + local, remote, found
}

var files = listOf(object[File]{
	name: "file",
	keys: func(f *File) []key {
		return []key{
			field("local_path", &f.LocalPath, lineText, "The file or folder, relative to the configuration's folder."),
			field("path", &f.Path, jobPath, "Where the job finds it. The default is local_path."),
			field("upload", &f.Upload, uploadHash, "The hash of the uploaded archive. berth apply sets it."),
		}
	},
	short: func(v value, f *File) {
		local, remote, found := cutLocal(strings.TrimSpace(v.Text))
		if f.LocalPath = lineText.read(v.part(local)); found {
			f.Path = jobPath.read(v.part(remote))
		}
	},
	shorten: func(f File) string {
		switch {
		case f.Upload != "" || strings.ContainsAny(f.LocalPath+f.Path, `:\`):
			return ""
		case f.LocalPath == f.Path:
			return f.Path
		}
		return f.LocalPath + ":" + f.Path
	},
	check: func(v value, f *File) {
		switch {
		case f.LocalPath == "":
			v.require("local_path", "name the file or folder to copy")
		case f.Path != "":
		case windowsDrive.MatchString(f.LocalPath):
			v.require("path", "say where the job is to find it, as LOCAL:PATH")
		default:
			f.Path = jobPath.read(v.part(strings.ReplaceAll(f.LocalPath, `\`, "/")))
		}
	},
}.form())

var (
	// repoURL matches a URL up to the colon that would start its path in the job.
	repoURL  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*://[^/\s]*/|\w[\w.-]*@\w[\w.-]*:)[^:\s]+`)
	ifExists = enum("a value of if_exists", nil, IfExistsError, IfExistsSkip)
	branch   = matching(`^[^-\s~^:?*\[\\][^\s~^:?*\[\\]*$`, "a branch's name", "write it as git branch lists it")
	commit   = matching(`^[0-9a-fA-F]{4,64}$`, "a commit's hash", "write its hex digits, or use branch")
)

var cloneURL = lineText.then(func(v value, text string) string {
	// The text is not repeated, since a URL may hold a token.
	if strings.Contains(text, referenceOpen) {
		v.fail("a repo's URL takes no references", "give a local checkout, which is uploaded, or clone it in commands")
	} else if repoURL.FindString(text) != text {
		v.fail("this is not a repository's URL", "write it like https://host/team/repo or git@host:team/repo")
	}
	return text
})

var repos = listOf(object[Repo]{
	name: "repo",
	keys: func(r *Repo) []key {
		return []key{
			field("local_path", &r.LocalPath, lineText, "A checkout, relative to the configuration's folder."),
			field("url", &r.URL, cloneURL, "The URL to clone."),
			field("branch", &r.Branch, branch, "The branch to check out."),
			field("hash", &r.Hash, commit, "The commit to check out."),
			field("path", &r.Path, jobPath, "Where the job finds it. The default is the working directory."),
			field("if_exists", &r.IfExists, ifExists, "What to do if the path is not empty. The default, error, still replaces Berth's own earlier copy."),
			field("upload", &r.Upload, uploadHash, "The hash of the uploaded archive. berth apply sets it."),
			field("commit", &r.Commit, commit, "The commit that the uploaded checkout was at. berth apply sets it."),
			field("dirty", &r.Dirty, boolean, "Whether the uploaded checkout differed from its commit. berth apply sets it."),
		}
	},
	short: readShortRepo,
	check: func(v value, r *Repo) {
		if r.LocalPath != "" && r.URL != "" {
			v.fail("a repo has a local_path or a url, not both", "remove one of them")
		} else if r.LocalPath == "" && r.URL == "" && v.lacks("url") {
			v.require("local_path", "give local_path or url")
		}
	},
}.form()).then(func(v value, all []Repo) []Repo {
	if len(all) > 1 {
		v.item(1).fail("a run has at most one repo", "clone the others in commands, or copy them with files")
	}
	return all
})

func readShortRepo(v value, r *Repo) {
	text := strings.TrimSpace(v.Text)
	local, remote, found := cutLocal(text)
	if url := repoURL.FindString(text); url != "" || strings.Contains(text, "://") {
		if remote, found = strings.CutPrefix(text[len(url):], ":"); !found {
			url = text
		}
		r.URL = cloneURL.read(v.part(url))
	} else {
		r.LocalPath = lineText.read(v.part(local))
	}
	if found {
		r.Path = jobPath.read(v.part(remote))
	}
}
