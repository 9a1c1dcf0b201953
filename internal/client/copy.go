package client

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/client/unpack"
	"github.com/berth-run/berth/internal/shellword"
)

// maxStderr is how much of a command's stderr goes into an error.
const maxStderr = 2 << 10

// pathKind is what is at a path in a job, with links followed.
type pathKind string

const (
	kindFolder  pathKind = "folder"
	kindFile    pathKind = "file"
	kindMissing pathKind = "missing"
)

// CopyOut copies a file or folder of the job's into a local folder, or else to that local path.
func (l *Link) CopyOut(source, destination string) (copied unpack.Summary, err error) {
	kind, err := l.kindOf(source)
	if err != nil {
		return copied, err
	}
	if info, _ := os.Stat(destination); info != nil && info.IsDir() || strings.HasSuffix(filepath.ToSlash(destination), "/") {
		destination = filepath.Join(destination, ownName(source))
	}
	command, extract := "cd "+inJob(source)+" && tar -cf - .", unpack.Into
	switch kind {
	case kindFolder:
	case kindFile:
		folder, name := path.Split(source)
		command, extract = "cd "+inJob(folder)+" && tar -chf - "+shellword.Quote("./"+name), unpack.As
	default:
		return copied, fmt.Errorf("the job has no file or folder %q; a relative path starts from its working folder", source)
	}
	err = l.run(command, func(_ io.Writer, stdout io.Reader) (err error) {
		copied, err = extract(destination, stdout)
		return err
	})
	return copied, err
}

// CopyIn copies a local file or folder into a folder of the job's, or else to that path.
func (l *Link) CopyIn(source, destination string) (copied unpack.Summary, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return copied, err
	}
	kind, err := l.kindOf(destination)
	if err != nil {
		return copied, err
	}
	if kind == kindFolder || strings.HasSuffix(destination, "/") {
		destination = cmp.Or(destination, ".") + "/" + ownName(filepath.ToSlash(source))
	}
	folder, name := destination, ""
	if !info.IsDir() {
		folder, name = path.Split(destination)
	}
	// With -o the files are the job's user's, even if that is root.
	err = l.run("mkdir -p "+inJob(folder)+" && cd "+inJob(folder)+" && tar -xof -", func(stdin io.Writer, _ io.Reader) (err error) {
		copied, err = writeTar(stdin, source, name)
		return err
	})
	return copied, err
}

// ownName is what a copy is called inside a folder. A path such as "." has no name, and its contents go there.
func ownName(source string) string {
	if name := path.Base(source); name != ".." && name != "/" && source != "~" && source != "~/" {
		return name
	}
	return "."
}

// inJob is a shell word for a path that is absolute, under ~ or relative, which no program takes for an option.
func inJob(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return `"$HOME"` + shellword.Quote(name[1:])
	case path.IsAbs(name):
		return shellword.Quote(name)
	}
	return shellword.Quote("./" + name)
}

func (l *Link) kindOf(name string) (kind pathKind, err error) {
	command := fmt.Sprintf("if [ -d %s ]; then printf %s; elif [ -f %[1]s ]; then printf %[3]s; else printf %s; fi", inJob(name), kindFolder, kindFile, kindMissing)
	err = l.run(command, func(_ io.Writer, stdout io.Reader) error {
		said, err := io.ReadAll(io.LimitReader(stdout, maxStderr))
		kind = pathKind(said)
		return err
	})
	return kind, err
}

// run runs a shell command in the job while transfer uses its streams. The command's own error outranks that of a stream which it broke.
func (l *Link) run(command string, transfer func(stdin io.Writer, stdout io.Reader) error) error {
	session, err := l.NewSession()
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	var stderr firstBytes
	session.Stderr = &stderr
	stdin, inErr := session.StdinPipe()
	stdout, outErr := session.StdoutPipe()
	if err := errors.Join(inErr, outErr, session.Start(command)); err != nil {
		return err
	}
	err = transfer(stdin, stdout)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, unpack.ErrCut) { // the fault is on this side
		return err
	}
	_ = stdin.Close()
	_, _ = io.Copy(io.Discard, stdout) // tar pads what it writes
	ended := session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](ended); ok {
		return fmt.Errorf("the copy failed in the job: %s", cmp.Or(strings.TrimSpace(string(stderr)), exit.Error()))
	}
	if ended != nil {
		return errors.New("the connection was lost before the copy was whole: the job ended, berthd stopped, or your access was withdrawn")
	}
	return err
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxStderr-len(*b))]...)
	return len(data), nil
}

// writeTar writes all that a folder holds, or else a file under a name. Only the source itself is followed if it is a link.
func writeTar(w io.Writer, source, name string) (written unpack.Summary, err error) {
	if source, err = filepath.EvalSymlinks(source); err != nil {
		return written, err
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	archive := tar.NewWriter(buffered)
	err = filepath.Walk(source, func(local string, info fs.FileInfo, err error) error {
		if err != nil || local == source && info.IsDir() {
			return err
		}
		if info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			written.Warnings = append(written.Warnings, fmt.Sprintf("left out %q, which is a socket, pipe or device", local))
			return nil
		}
		below, _ := filepath.Rel(source, local) // it was reached from there
		size, err := writeEntry(archive, local, path.Join(name, filepath.ToSlash(below)), info)
		if written.Bytes += size; !info.IsDir() {
			written.Files++
		}
		return err
	})
	if err != nil {
		return written, err
	}
	return written, errors.Join(archive.Close(), buffered.Flush())
}

func writeEntry(archive *tar.Writer, local, name string, info fs.FileInfo) (int64, error) {
	target, _ := os.Readlink(local) // empty unless it is a link
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return 0, err
	}
	header.Name = name
	if !info.Mode().IsRegular() {
		return 0, archive.WriteHeader(header)
	}
	file, err := os.Open(local)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	if err := archive.WriteHeader(header); err != nil {
		return 0, err
	}
	size, err := io.Copy(archive, io.LimitReader(file, header.Size))
	if err == nil && size < header.Size {
		err = fmt.Errorf("%s shrank while it was being copied", local)
	}
	return size, err
}
