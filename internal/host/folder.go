package host

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"
)

const (
	tarBlock = 512
	// readBuffer is how much of a host's output is read at a time.
	readBuffer = 256 << 10
	// maxArguments is how many bytes of paths one tar is given.
	maxArguments = 96 << 10
	// maxComplaint is how much is kept of what a failing program says.
	maxComplaint = 1000
	// goneCode is the exit code of a script that does not find the working folder.
	goneCode = 90
)

// Folder is a job's working folder. Its methods take clean paths from there, and follow no link.
type Folder struct {
	host *Host
	// Ended says that the job's processes are dead. Now is the host's time when that was asked, in whole seconds.
	Ended bool
	Now   time.Time

	// A direct job has cwdFile, on the host, which holds the folder's path. Another has container and cwd.
	cwdFile        string
	container, cwd string
}

// File is something in a Folder.
type File struct {
	Path    string
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time
	// Target is what a symbolic link points to. SameAs is the earlier file of a Read that this one is a hard link to.
	Target, SameAs string
}

// Folder returns that of a job which was started with KeepsFiles, until Remove.
func (h *Host) Folder(ctx context.Context, jobID string) (*Folder, error) {
	if err := checkIDs(jobID); err != nil {
		return nil, err
	}
	f := &Folder{host: h}
	var r record
	err := h.withShell(ctx, func(s *shell) error {
		got, err := s.call(ctx, "describe "+jobID+`; say time "$(date +%s)"`)
		now, _ := got.first("time")
		r, f.Now, f.cwdFile = parseRecord(got.all("record")), time.Unix(number(now), 0), path.Join(s.root, "jobs", jobID, "cwd")
		return err
	})
	if err != nil {
		return nil, err
	}
	if !r.started {
		return nil, ErrFilesGone
	}
	f.Ended, f.container, f.cwd = r.over, r.container, r.exit.ContainerDir
	return f, nil
}

// Stopped reports whether the folder is in a stopped container, where nothing can run. It has no List.
func (f *Folder) Stopped() bool { return f.container != "" && f.Ended }

// Presence is what is at a path.
type Presence string

// The values of Presence. A link at the path itself is Present.
const (
	Present    Presence = "present"
	Absent     Presence = "absent"
	BehindLink Presence = "behind-link"
)

// Find returns what is at each of the paths.
func (f *Folder) Find(ctx context.Context, paths ...string) (found []Presence, err error) {
	if f.Stopped() {
		return f.findStopped(ctx, paths)
	}
	err = f.run(ctx, "find_paths "+arguments(paths), func(out *bufio.Reader) error {
		text, err := io.ReadAll(io.LimitReader(out, maxReply))
		for word := range strings.FieldsSeq(string(text)) {
			found = append(found, Presence(word))
		}
		return err
	})
	if err == nil && len(found) != len(paths) {
		err = fmt.Errorf("%w: its shell gave %d answers about %d paths", ErrUnreadable, len(found), len(paths))
	}
	return found, err
}

// Read visits everything at and under paths that Find has found. visit need not read a file's content to its end.
// After ErrUnreadable, it has visited what could be read.
func (f *Folder) Read(ctx context.Context, paths []string, visit func(File, io.Reader) error) error {
	if f.Stopped() {
		return f.readStopped(ctx, paths, visit)
	}
	if len(paths) == 0 {
		return nil
	}
	var commands source
	for from, size, i := 0, 0, 0; i < len(paths); i++ {
		if size += len(paths[i]) + 16; size > maxArguments || i == len(paths)-1 {
			commands.line("pack " + arguments(paths[from:i+1]))
			from, size = i+1, 0
		}
	}
	return f.run(ctx, commands.String()+`exit "$status"`, func(out *bufio.Reader) error { return readTars(out, path.Clean, visit) })
}

// arguments keeps any path from being taken for an option.
func arguments(paths []string) string {
	relative := make([]string, len(paths))
	for i, name := range paths {
		relative[i] = "./" + name
	}
	return words(relative...)
}

// readTars reads archives that follow one another. rename gives the path of an entry's name.
func readTars(in *bufio.Reader, rename func(string) string, visit func(File, io.Reader) error) error {
	for padding := make([]byte, tarBlock); ; {
		block, err := in.Peek(tarBlock)
		switch {
		case errors.Is(err, io.EOF) && len(block) == 0:
			return nil
		case err != nil:
			return err
		case bytes.Equal(block, padding):
			_, err = in.Discard(tarBlock)
		default:
			err = readTar(tar.NewReader(in), rename, visit)
		}
		if err != nil {
			return err
		}
	}
}

func readTar(entries *tar.Reader, rename func(string) string, visit func(File, io.Reader) error) error {
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		file := File{Path: rename(header.Name), Mode: header.FileInfo().Mode(), Size: header.Size, ModTime: header.ModTime}
		if !filepath.IsLocal(file.Path) {
			return fmt.Errorf("%w: its tar sent %.200q, which is outside the working folder", ErrUnreadable, header.Name)
		}
		switch header.Typeflag {
		case tar.TypeSymlink:
			file.Target = header.Linkname
		case tar.TypeLink:
			file.SameAs = rename(header.Linkname)
		}
		if err := visit(file, entries); err != nil {
			return err
		}
	}
}

// run runs commands of scripts/folder.sh in the folder, as the job's user.
func (f *Folder) run(ctx context.Context, commands string, consume func(*bufio.Reader) error) error {
	enter := func(word string) string {
		return fmt.Sprintf("%sfolder=%s && cd -P \"$folder\" || exit %d\n%s", script("folder"), word, goneCode, commands)
	}
	text := enter(`$(cat ` + quote(f.cwdFile) + `)`)
	if f.container != "" {
		text = words("printf", `%s\n`, enter(quote(f.cwd))) + " | " + words("docker", "exec", "-i", f.container, "/bin/sh", "-s")
	}
	err := f.host.stream(ctx, text, consume)
	switch failed, ok := errors.AsType[*exitError](err); {
	case ok && failed.code == goneCode:
		return ErrFilesGone
	case ok && failed.code < 128: // above, it was killed
		return fmt.Errorf("%w: %w", ErrUnreadable, failed)
	}
	return err
}

// exitError is the failure of a script that stream ran.
type exitError struct {
	code int
	said []byte
}

// Write keeps the beginning of the script's error output.
func (e *exitError) Write(data []byte) (int, error) {
	e.said = append(e.said, data[:min(len(data), maxComplaint-len(e.said))]...)
	return len(data), nil
}

func (e *exitError) Error() string {
	if said := strings.TrimSpace(string(e.said)); said != "" {
		return strings.ReplaceAll(said, "\n", "; ")
	}
	return fmt.Sprint("a program on the host exited with code ", e.code)
}

// stream gives consume the output of a script, on a session of its own. If the script fails, that is the error of the last read.
func (h *Host) stream(ctx context.Context, text string, consume func(*bufio.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() {
		name, failed := rand.Text(), new(exitError)
		greet := `printf '%s %s;' ` + name + ` $$`
		var err error
		failed.code, err = h.transport.run(ctx, "exec "+h.shellPath+" -s berth-files", ExecRequest{
			Stdin:  strings.NewReader("{\n" + greet + "; " + greet + " >&2\n" + text + "\n}\n"),
			Stdout: &greeted{to: writer, greeting: []byte(name + " ")},
			Stderr: &greeted{to: failed, greeting: []byte(name + " ")},
		})
		if err == nil && failed.code != 0 {
			err = failed
		}
		writer.CloseWithError(err)
	}()
	return consume(bufio.NewReaderSize(reader, readBuffer))
}
