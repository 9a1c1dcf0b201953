package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

const (
	defaultURL     = "http://127.0.0.1:7070"
	defaultProject = "main"
)

// Locate works out which server, token and project to use. The project that is asked for, if any, outranks
// BERTH_PROJECT, and BERTH_URL and BERTH_TOKEN outrank client.yml.
func Locate(project string, getenv func(string) string) (Entry, error) {
	want := Entry{
		Name:  cmp.Or(project, getenv("BERTH_PROJECT")),
		URL:   getenv("BERTH_URL"),
		Token: strings.TrimSpace(getenv("BERTH_TOKEN")),
	}
	if want.URL != "" {
		var err error
		if want.URL, err = CleanURL(want.URL); err != nil {
			return Entry{}, fmt.Errorf("BERTH_URL: %w", err)
		}
	}
	saved, err := savedEntry(want, getenv)
	if err != nil && (want.URL == "" || want.Token == "") {
		return Entry{}, err
	}
	found := Entry{
		Name:  cmp.Or(want.Name, saved.Name, defaultProject),
		URL:   cmp.Or(want.URL, saved.URL, defaultURL),
		Token: cmp.Or(want.Token, saved.Token),
	}
	switch {
	case found.Token != "":
		return found, nil
	case want.URL != "":
		return Entry{}, fmt.Errorf("there is no token for %s; set BERTH_TOKEN, or save one with `berth project add`", want.URL)
	default:
		return Entry{}, errors.New("no server is configured. Start `berthd` on this machine, or run\n" +
			"  berth project add --name main --url URL --token TOKEN\nor set BERTH_URL and BERTH_TOKEN")
	}
}

// savedEntry picks from client.yml. A project that it does not list is looked for on the default's server,
// because a token belongs to a user and not to a project.
func savedEntry(want Entry, getenv func(string) string) (Entry, error) {
	path, err := ConfigPath(getenv)
	if err != nil {
		return Entry{}, err
	}
	config, err := LoadConfig(path)
	if err != nil {
		return Entry{}, err
	}
	if want.URL != "" { // a saved token goes only to the server that it was saved for
		config.Projects = slices.DeleteFunc(config.Projects, func(e Entry) bool { return !SameServer(e.URL, want.URL) })
	}
	if entry, ok := config.Find(want.Name); ok {
		return entry, nil
	}
	return config.Default(), nil
}

// SameServer reports whether two URLs lead to one berthd.
func SameServer(a, b string) bool {
	plain := func(address string) string {
		return strings.Replace(strings.ToLower(strings.TrimRight(address, "/")), "://localhost:", "://127.0.0.1:", 1)
	}
	return plain(a) == plain(b)
}

// CleanURL checks a server's address, and returns it without a final slash.
func CleanURL(address string) (string, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", fmt.Errorf("%q is not a server's address; write it like %s", address, defaultURL)
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return "", fmt.Errorf("a server's address has no user or query; write %s://%s and give the token by itself", parsed.Scheme, parsed.Host)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}
