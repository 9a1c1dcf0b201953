package spec

import "slices"

// CheckResolved returns a Problems that lists whatever a client should have resolved before it sent
// the configuration: bare env names, local paths without an upload, and hosts without a user or a key.
func (c Config) CheckResolved() error {
	var problems Problems
	env := valueOr(c.Fleet, Fleet{}).Env
	if r := c.Run; r != nil {
		env = r.Env
		local := func(path, localPath, upload string) {
			if localPath != "" && upload == "" {
				problems = append(problems, Problem{Path: path, Message: quote(localPath) + " was not uploaded, and the server opens no path",
					Fix: "submit with berth apply, or upload an archive and give its hash as upload"})
			}
		}
		for i, file := range r.Files {
			local(index("files", i), file.LocalPath, file.Upload)
		}
		for i, repo := range r.Repos {
			local(index("repos", i), repo.LocalPath, repo.Upload)
		}
		if r.RegistryAuth != nil && r.RegistryAuth.Password == "" {
			problems = append(problems, Problem{Path: "registry_auth.password", Message: "the password is missing",
				Fix: "give it, or refer to a secret: ${{ secrets.NAME }}"})
		}
	}
	for _, name := range env.bareNames() {
		problems = append(problems, Problem{Path: "env." + name, Message: name + " has no value",
			Fix: "write " + name + "=VALUE or " + name + "=${{ secrets.NAME }}, or submit with berth apply, which reads it from your environment"})
	}
	c.rewriteLogins(func(path string, l login) {
		if *l.file != "" && *l.secret == "" {
			problems = append(problems, Problem{Path: path + ".identity_file", Message: quote(*l.file) + " was not read, and the server opens no path",
				Fix: "submit with berth apply, or give the private key's text as ssh_key"})
		}
	})
	return append(problems, valueOr(c.Fleet, Fleet{}).missingLogins()...).orNil()
}

// missingLogins names the first host that has no user or no key.
func (f Fleet) missingLogins() (problems Problems) {
	const fix = "give it in ssh_config or on each host, or submit with berth apply, which asks your ~/.ssh/config"
	for i, h := range f.Hosts() {
		path := index("ssh_config.hosts", i)
		if h.User == "" {
			problems = append(problems, Problem{Path: path + ".user", Message: "user is missing", Fix: fix})
		}
		if h.IdentityFile == "" && h.SSHKey == "" {
			problems = append(problems, Problem{Path: path + ".ssh_key", Message: "ssh_key is missing", Fix: fix})
		}
		if len(problems) > 0 {
			break
		}
	}
	return problems
}

// ReadKeys returns a copy in which each identity_file without an ssh_key has the key that read
// returns for it. The error is a Problems, with read's errors as its messages.
func (c Config) ReadKeys(read func(identityFile string) (string, error)) (Config, error) {
	var problems Problems
	c = c.rewriteLogins(func(path string, l login) {
		if *l.file == "" || *l.secret != "" {
			return
		}
		var err error
		if *l.secret, err = read(*l.file); err != nil {
			problems = append(problems, Problem{Path: path + ".identity_file", Message: err.Error()})
		}
	})
	return c, problems.orNil()
}

// rewriteLogins returns a copy in which edit has seen every login.
func (c Config) rewriteLogins(edit func(path string, l login)) Config {
	if c.Fleet == nil || c.Fleet.SSHConfig == nil {
		return c
	}
	jumps := func(path string, next **ProxyJump) {
		for ; *next != nil; next = &(*next).ProxyJump {
			*next, path = new(**next), path+".proxy_jump"
			edit(path, (*next).login())
		}
	}
	ssh := *c.Fleet.SSHConfig
	edit("ssh_config", ssh.login())
	jumps("ssh_config", &ssh.ProxyJump)
	ssh.Hosts = slices.Clone(ssh.Hosts)
	for i := range ssh.Hosts {
		h, path := &ssh.Hosts[i], index("ssh_config.hosts", i)
		edit(path, h.login())
		jumps(path, &h.ProxyJump)
	}
	c.Fleet = new(*c.Fleet)
	c.Fleet.SSHConfig = &ssh
	return c
}
