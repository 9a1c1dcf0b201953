package host

import (
	"context"
	"io"
	"time"
)

// Lease names blocks of one host. A later lease has a higher ID.
type Lease struct {
	ID     int64
	Blocks []int
}

// MaxResults is the most bytes that a job may write to BERTH_RESULTS.
const MaxResults = 16 << 10

// AnyPort in Job.Ports asks for a free port, exported as BERTH_PORT. Dial takes it too.
const AnyPort = 0

// Job is one rank of one attempt.
type Job struct {
	// ID has up to 128 letters, digits, '-', '_' and '.', starts with a letter or digit, and is never reused.
	ID    string
	Lease Lease

	Commands   []string
	Shell      string // sh, bash or a path; by default sh in a container, else bash where there is one
	WorkingDir string // absolute or ~/…; by default the image's, or a fresh folder
	// Env overrides the variables that the host sets.
	Env  map[string]string
	GPUs []GPU // the leased ones, from Facts
	// GPUsByID names the GPUs to the job by UUID, since a host that has lost one may number the others anew.
	GPUsByID bool
	// Hostfile is the text of the file that BERTH_MPI_HOSTFILE names.
	Hostfile string
	// Peers is set for the nodes of a gang.
	Peers *Peers

	// Repo is cloned first; then Archives are unpacked in order.
	Repo     *Repo
	Archives []Archive
	// Checkpoint is the path from the working folder at which a StagedCheckpoint is put, after those.
	Checkpoint string
	// HasInputs sets BERTH_INPUTS, to the folder StagedInputs.
	HasInputs bool
	// KeepsFiles lets the job's Folder be read. A container that has run is then stopped at its end, and stays until Remove.
	KeepsFiles bool
	// Python, such as "3.12", is put first on PATH with pip: a virtual environment on the host, or
	// in a container by way of uv.
	Python string
	// KeepAlive keeps the job up after its commands until it is stopped.
	KeepAlive bool
	Ports     []int
	// ImageEnv is for a machine that is itself a container: the job also sees the variables of its process 1.
	ImageEnv bool
	// Confined denies the job what belongs to the host. Its repo is cloned over HTTP(S) without the login's
	// credentials or settings, and its container does not fall back on the host's network.
	Confined  bool
	Container *Container
}

// Archive is a tar.gz whose only top-level entry, a file or a folder, is named "content".
type Archive struct {
	SHA256 string // hex, of the compressed bytes
	// Path is where content lands: absolute, ~/… or relative to the working folder. Folders are merged, and
	// of the host's files only those that Berth placed are replaced.
	Path string
	// IsRepo makes Path the job's BERTH_REPO_DIR, and applies IfExists.
	IsRepo   bool
	IfExists IfExists
	// Open is called only if the host lacks the archive.
	Open func(context.Context) (io.ReadCloser, error)
}

// IfExists says what to do when a repository's folder is not empty. The zero value is IfExistsError,
// which still overwrites a copy that Berth made there.
type IfExists string

// The values of IfExists.
const (
	IfExistsError IfExists = "error"
	IfExistsSkip  IfExists = "skip"
)

// Container makes a job run in Docker.
type Container struct {
	Image string
	// Entrypoint replaces the image's, and Commands become its arguments. With neither, the image's own runs.
	Entrypoint   []string
	User         string
	RegistryAuth *RegistryAuth
	Privileged   bool
	// Docker starts the image's own dockerd before the commands. It implies Privileged.
	Docker      bool
	ShmBytes    int64
	Mounts      []Mount
	CPUs        float64 // 0 means no limit
	MemoryBytes int64   // 0 means no limit
	// HostNetwork is for whole hosts and gangs. Others use the bridge, if the daemon has one.
	HostNetwork bool
	// EnvIsPublic says that Env holds no secret. An image without /bin/sh can only be given its
	// variables where `docker inspect` shows them, and is refused unless this is set.
	EnvIsPublic bool
}

// RegistryAuth signs in to an image's registry.
type RegistryAuth struct {
	Username string
	Password string
}

// Mount is a host folder inside a container. A missing one is created.
type Mount struct {
	HostPath string
	Path     string
}

// Observer receives a job's progress, one call at a time. Any field may be nil, and without Output
// the log is not read.
// An error ends the watch and is returned from it.
type Observer struct {
	// Started is called once per watch, when the command has started.
	Started func(at time.Time) error
	// Entered gets all the phases of the start so far, whenever there are more. It is not called after Started.
	Entered func([]PhaseEntry) error
	// Cloned comes before Started, with the commit of the job's Repo.
	Cloned func(commit string) error
	// Output gets the log's bytes in order, with the offset of the first. It must not keep data.
	Output func(offset int64, data []byte) error
}

// Phase is what a host does for a job before its command starts.
type Phase string

// The phases. PhaseStart is whatever is neither of the others.
const (
	PhasePull  Phase = "pull"
	PhaseFiles Phase = "files"
	PhaseStart Phase = "start"
)

// PhaseEntry is when a job entered a phase, on berthd's clock.
type PhaseEntry struct {
	Phase Phase
	At    time.Time
}

// Exit is how a job ended. All of its processes are dead. Times are on berthd's clock.
type Exit struct {
	// Code is 128+n after signal n, and -1 if NeverStarted or Vanished.
	Code int
	// Stopped says that a stop arrived before the job ended by itself.
	Stopped      bool
	NeverStarted bool
	// OutOfMemory says that a container failed after the kernel killed something at its memory limit.
	OutOfMemory bool
	// StartError says why preparing the job failed: a pull, a clone, a missing shell.
	StartError string
	// Vanished says that the host rebooted or that the supervisor was killed.
	Vanished bool
	// Results is what the job left in BERTH_RESULTS, up to one byte more than MaxResults.
	Results string
	// ContainerDir is the working folder of a container that KeepsFiles.
	ContainerDir string

	StartedAt time.Time // zero if NeverStarted
	EndedAt   time.Time
}
