package host

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

// readStopped has Docker make the archives, which needs nothing of the image and no GPU that works.
func (f *Folder) readStopped(ctx context.Context, paths []string, visit func(File, io.Reader) error) error {
	for _, name := range paths {
		// Docker names the entries from the last part of the path that it is given.
		source, rename := path.Join(f.cwd, name), func(entry string) string { return path.Join(path.Dir(name), entry) }
		if name == "." {
			source += "/."
		}
		err := f.host.stream(ctx, words("docker", "cp", f.container+":"+source, "-"), func(out *bufio.Reader) error {
			return readTars(out, rename, visit)
		})
		if dockerSaid(err, "No such container: ") {
			return ErrFilesGone
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) findStopped(ctx context.Context, paths []string) ([]Presence, error) {
	// Some versions of Docker have one message for a missing container and a missing path.
	err := f.host.stream(ctx, words("docker", "container", "inspect", "-f", ".", f.container), func(out *bufio.Reader) error {
		_, err := io.Copy(io.Discard, out)
		return err
	})
	if dockerSaid(err, "No such container") {
		return nil, ErrFilesGone
	}
	found := make([]Presence, len(paths))
	for i := 0; i < len(paths) && err == nil; i++ {
		found[i], err = f.findOneStopped(ctx, paths[i])
	}
	return found, err
}

// findOneStopped looks at each folder on the way, since Docker would follow a link there.
func (f *Folder) findOneStopped(ctx context.Context, name string) (Presence, error) {
	reached := ""
	for part := range strings.SplitSeq(name, "/") {
		reached = path.Join(reached, part)
		var mode fs.FileMode
		err := f.readStopped(ctx, []string{reached}, func(file File, _ io.Reader) error {
			mode = file.Mode
			return fs.SkipAll
		})
		switch {
		case dockerSaid(err, "Could not find the file"), dockerSaid(err, "No such container:path"):
			return Absent, nil
		case err != nil && !errors.Is(err, fs.SkipAll):
			return "", err
		case reached == name:
		case mode&fs.ModeSymlink != 0:
			return BehindLink, nil
		case !mode.IsDir():
			return Absent, nil
		}
	}
	return Present, nil
}

// dockerSaid stands in for exit codes, which are 1 for every failure.
func dockerSaid(err error, text string) bool {
	failed, ok := errors.AsType[*exitError](err)
	return ok && strings.Contains(failed.Error(), text)
}
