package host

import (
	"net/url"
	"regexp"
	"strings"
)

// Repo is a git repository that the host clones.
type Repo struct {
	// URL may hold a login. That reaches git through its environment, and is not kept in the clone.
	URL          string
	Branch       string
	Hash         string
	Path         string // as Archive.Path
	IfExists     IfExists
	SingleBranch bool
}

// repoLogin is the user info of a URL, and the server that it is for. The zero value is none.
type repoLogin struct{ server, user, password string }

var loginPattern = regexp.MustCompile(`(?i)^(https?://)([^/]*)@([^/]*)(.*)$`)

// split takes the login out of the URL.
func (r Repo) split() (address string, login repoLogin) {
	match := loginPattern.FindStringSubmatch(r.URL)
	if match == nil {
		return r.URL, login
	}
	user, password, _ := strings.Cut(match[2], ":")
	login = repoLogin{server: strings.ToLower(match[1]) + match[3], user: unescape(user), password: unescape(password)}
	return login.server + match[4], login
}

// unescape leaves a stray '%' as it is, as git does.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// answer is what a credential helper tells git.
func (l repoLogin) answer() string { return "username=" + l.user + "\npassword=" + l.password }

// Secrets are the parts of the URL that a log must hide: its password, and a user name that is longer and so may be a token.
func (r Repo) Secrets() []string {
	_, login := r.split()
	if len(login.user) > len(login.password) {
		return []string{login.user, login.password}
	}
	return []string{login.password}
}
