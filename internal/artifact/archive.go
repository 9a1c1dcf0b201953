package artifact

import (
	"archive/tar"
	"bufio"
	"io"
	"io/fs"
)

// archive writes entries as a tar.
type archive struct {
	buffered *bufio.Writer
	tar      *tar.Writer
	buffer   []byte
	// exactTimes keeps the nanoseconds, at the cost of a kilobyte for each entry.
	exactTimes bool
}

func newArchive(w io.Writer) *archive {
	buffered := bufio.NewWriterSize(w, bufferSize)
	return &archive{buffered: buffered, tar: tar.NewWriter(buffered), buffer: make([]byte, bufferSize)}
}

func (a *archive) add(from *streamReader, e entry) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: e.Path, Mode: int64(e.Mode.Perm()), Size: e.Content.Size, ModTime: e.modTime()}
	if a.exactTimes {
		header.Format = tar.FormatPAX
	}
	switch e.Mode.Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.Target
	}
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyBuffer(a.tar, from.content(e.Content), a.buffer)
	return err
}

func (a *archive) close() error {
	if err := a.tar.Close(); err != nil {
		return err
	}
	return a.buffered.Flush()
}
