package host

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/shellword"
)

var (
	idPattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	pythonPattern = regexp.MustCompile(`^[0-9]+(\.[0-9]+)*$`)
	gpuIDPattern  = regexp.MustCompile(`^[A-Za-z0-9:./_-]*$`)
)

// checkIDs guards the one piece of text that names files on the host and goes unquoted.
func checkIDs(jobIDs ...string) error {
	for _, id := range jobIDs {
		if !idPattern.MatchString(id) {
			return fmt.Errorf("%q is not a job ID", id)
		}
	}
	return nil
}

func (l Lease) check() error {
	if l.ID < 0 || slices.ContainsFunc(l.Blocks, func(block int) bool { return block < 0 }) {
		return fmt.Errorf("lease %d with blocks %v has a negative number", l.ID, l.Blocks)
	}
	return nil
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if !shellword.IsName(name) {
			return fmt.Errorf("env name %q may have only letters, digits and '_', and may not start with a digit", name)
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("env %s has a NUL byte", name)
		}
	}
	return nil
}

func (j Job) check() error {
	if err := errors.Join(checkIDs(j.ID), j.Lease.check(), checkEnv(j.Env)); err != nil {
		return err
	}
	for _, archive := range j.Archives {
		if !sha256Pattern.MatchString(archive.SHA256) {
			return fmt.Errorf("%q is not a SHA-256", archive.SHA256)
		}
	}
	if err := j.Container.check(); err != nil {
		return err
	}
	for _, port := range j.Ports {
		if port < 0 || port > 65535 {
			return fmt.Errorf("%d is not a port", port)
		}
	}
	for _, gpu := range j.GPUs {
		if j.Container != nil && gpu.Vendor == AMD && gpu.RenderNode == "" {
			return fmt.Errorf("GPU %s has no render node under /dev/dri/by-path, so no container can have it", gpu.ID)
		}
		if !gpuIDPattern.MatchString(gpu.ID + gpu.RenderNode) {
			return fmt.Errorf("%q is not a GPU's ID", gpu.ID)
		}
	}
	switch {
	case j.Python != "" && !pythonPattern.MatchString(j.Python):
		return fmt.Errorf("%q is not a Python version", j.Python)
	case j.Repo != nil && strings.HasPrefix(j.Repo.Hash, "-"):
		return fmt.Errorf("%q is not a commit", j.Repo.Hash)
	case strings.ContainsRune(j.spec(), 0):
		return errors.New("a command, path or name has a NUL byte")
	}
	return nil
}

func (c *Container) check() error {
	if c == nil {
		return nil
	}
	if c.Image == "" {
		return errors.New("the container has no image")
	}
	for _, mount := range c.Mounts {
		// Docker would take anything else for the name of a volume.
		if !path.IsAbs(mount.HostPath) || !path.IsAbs(mount.Path) {
			return fmt.Errorf("both paths of volume %s:%s must be absolute", mount.HostPath, mount.Path)
		}
	}
	return nil
}
