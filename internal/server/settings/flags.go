// Package settings reads what an operator tells berthd: its flags, its environment and server.yml.
package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/reconcile"
)

// Flags are berthd's settings. Each is also BERTH_<FLAG> in the environment.
type Flags struct {
	DataDir           string
	Listen            string
	PublicURL         string
	ServiceDomain     string // empty if services have no origins of their own
	TLSCertFile       string
	TLSKeyFile        string
	AdminToken        string
	EncryptionKeyFile string
	DatabaseURL       string
	Temporal          Temporal
	Roles             Roles
	LocalBlocks       Blocks
	Apply             string
	Images            launch.Images
	NoPrefetch        bool
	UploadLimit       Size
	ArtifactURL       string
	ArtifactLimit     Size
	LostAfter         time.Duration
	HealthInterval    time.Duration
	SweepInterval     time.Duration
	LogLimit          Size
	Retention         time.Duration // 0 is for ever
	LogFormat         LogFormat
	LogLevel          slog.Level
	DebugListen       string
}

// BindDataDir declares --data-dir, which subcommands take too.
func (f *Flags) BindDataDir(set *pflag.FlagSet) {
	set.StringVar(&f.DataDir, "data-dir", "~/.berth", "`folder` for databases, keys and server.yml")
}

// Bind declares the other flags, and sets their defaults.
func (f *Flags) Bind(set *pflag.FlagSet) {
	f.Roles, f.LocalBlocks, f.LogFormat = Roles{Web: true, Worker: true}, AutoBlocks, TextLog
	f.LogLimit, f.UploadLimit, f.LostAfter, f.SweepInterval = plant.DefaultLogLimit, 100<<20, plant.DefaultLostAfter, reconcile.DefaultInspectEvery
	f.HealthInterval, f.ArtifactLimit = plant.DefaultHealthInterval, artifact.DefaultLimit
	set.SortFlags = false
	set.StringVar(&f.Listen, "listen", "127.0.0.1:7070", "`address` of the pages, the API and Temporal UI")
	set.StringVar(&f.PublicURL, "public-url", "", "the `URL` at which users reach berthd, if not the address above")
	set.StringVar(&f.ServiceDomain, "service-domain", "", "give each service an origin beneath this `domain`, or off (default: localhost if berthd is reached on loopback)")
	set.StringVar(&f.TLSCertFile, "tls-cert-file", "", "serve HTTPS with this PEM certificate `file`, which is read again when it changes")
	set.StringVar(&f.TLSKeyFile, "tls-key-file", "", "the certificate's key `file`")
	set.StringVar(&f.AdminToken, "admin-token", "", "the admin's `token` (default: generated, and written to client.yml)")
	set.StringVar(&f.EncryptionKeyFile, "encryption-key-file", "", "`file` with the key that seals secrets (default: generated in the data folder)")
	set.StringVar(&f.Apply, "apply", "", "submit this `file` once ready, print its output and result, and keep serving")
	set.Var(&f.LocalBlocks, "local-blocks", "blocks of the built-in fleet on this machine; 0, the default with --temporal-address, removes it")
	set.StringVar(&f.Images.Default, "default-image", launch.DefaultImages.Default, "`image` of a run that needs a container and names none; {python} stands for its version")
	set.StringVar(&f.Images.NVCC, "default-nvcc-image", launch.DefaultImages.NVCC, "the `image` for nvcc: true")
	set.StringVar(&f.Images.Docker, "default-docker-image", launch.DefaultImages.Docker, "the `image` for docker: true")
	set.BoolVar(&f.NoPrefetch, "no-prefetch", false, "pull no image before its run has blocks")
	set.Var(&f.UploadLimit, "upload-limit", "the largest archive of files or repos that a run may bring")
	set.StringVar(&f.ArtifactURL, "artifact-url", "", "where outputs and checkpoints are kept: a folder, or an s3://BUCKET/PREFIX `URL` (default: in the data folder)")
	set.Var(&f.ArtifactLimit, "artifact-limit", "how much one run may keep as outputs and checkpoints")
	set.Var(&f.LogLimit, "log-limit", "how much of each job's output is kept")
	set.Var((*duration)(&f.Retention), "retention", "delete finished runs, with their logs and files, after this long, such as 90d")
	set.Var((*duration)(&f.LostAfter), "lost-after", "how long a host may be unreachable before its jobs count as lost")
	set.Var((*duration)(&f.HealthInterval), "health-interval", "the pause between two checks of a host's GPUs, Docker and disk")
	set.Var((*duration)(&f.SweepInterval), "sweep-interval", "the pause between looks for terminated or stuck workflows, and for stray machines")
	set.StringVar(&f.DatabaseURL, "database-url", "", "PostgreSQL `URL`, for Berth's tables and the embedded Temporal (default: SQLite)")
	set.Var(&f.Roles, "roles", "what this process does: web, worker or both")
	f.Temporal.bind(set)
	set.Var(&f.LogFormat, "log-format", "text or json")
	set.Var((*level)(&f.LogLevel), "log-level", "debug, info, warn or error")
	set.StringVar(&f.DebugListen, "debug-listen", "", "loopback `address` for Go's profiler, which asks for no token")
}

// envName returns the variable that stands for a flag.
func envName(flag string) string {
	return "BERTH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ReadEnv gives each flag that the command line left out the value of its variable, unless that is empty.
func ReadEnv(set *pflag.FlagSet, getenv func(string) string) error {
	var errs []error
	set.VisitAll(func(flag *pflag.Flag) {
		value := getenv(envName(flag.Name))
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if err := set.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", envName(flag.Name), err))
		}
	})
	return errors.Join(errs...)
}

// ResolveDataDir makes DataDir absolute.
func (f *Flags) ResolveDataDir(home string) (err error) {
	if f.DataDir == "~" || strings.HasPrefix(f.DataDir, "~/") {
		if home == "" {
			return errors.New("HOME is not set: name the data folder with --data-dir")
		}
		f.DataDir = filepath.Join(home, f.DataDir[1:])
	}
	if f.DataDir == "" {
		return errors.New("--data-dir is empty")
	}
	f.DataDir, err = filepath.Abs(f.DataDir)
	return err
}

// Resolve fills in the defaults that depend on other flags, and reports every mistake.
func (f *Flags) Resolve(set *pflag.FlagSet) error {
	if f.Temporal.Address != "" && !set.Changed("local-blocks") {
		f.LocalBlocks = 0
	}
	f.PublicURL = strings.TrimSuffix(f.PublicURL, "/")
	f.resolveServiceDomain()
	split := !f.Roles.Web || !f.Roles.Worker
	return broken(append(f.Temporal.rules(), []rule{
		{!isHostPort(f.Listen), "--listen must be HOST:PORT, such as 127.0.0.1:7070 or :7070"},
		{f.PublicURL != "" && !isOrigin(f.PublicURL), "--public-url must be a URL without a path, such as https://berth.example.com"},
		{f.ServiceDomain != "" && !domainName.MatchString(f.ServiceDomain), "--service-domain must be a domain's name without a scheme or a port, such as apps.example.com"},
		{(f.TLSCertFile == "") != (f.TLSKeyFile == ""), "--tls-cert-file and --tls-key-file go together"},
		{f.DatabaseURL != "" && !isPostgresURL(f.DatabaseURL), "--database-url must be postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded"},
		{f.ArtifactURL != "" && !artifact.ValidURL(f.ArtifactURL), "--artifact-url must be a folder's absolute path, file:///FOLDER or s3://BUCKET/PREFIX, without a password"},
		{split && (f.DatabaseURL == "" || f.Temporal.Address == ""), "--roles " + f.Roles.String() + " needs --database-url and --temporal-address, which it shares with the other role"},
		{split && f.LocalBlocks != 0 && f.Temporal.Address != "", "--local-blocks needs both roles in one process: add this machine to an SSH fleet instead"},
		{f.LostAfter == 0 || f.SweepInterval == 0, "--lost-after and --sweep-interval cannot be off"},
		{f.HealthInterval == 0, "--health-interval cannot be off"},
		{f.Images.Default == "" || f.Images.NVCC == "" || f.Images.Docker == "", "a default image cannot be empty"},
		{f.Apply != "" && !f.Roles.Web, "--apply needs the web role"},
		{f.DebugListen != "" && !isLoopback(f.DebugListen), "--debug-listen must be a loopback address, such as 127.0.0.1:6060"},
	}...))
}

// domainName refuses an IP address by its last label.
var domainName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z]([a-z0-9-]*[a-z0-9])?$`)

// resolveServiceDomain picks localhost only without TLS, since the certificate would not cover its subdomains.
func (f *Flags) resolveServiceDomain() {
	switch f.ServiceDomain = strings.Trim(strings.TrimPrefix(strings.ToLower(f.ServiceDomain), "*."), "."); {
	case f.ServiceDomain == "off":
		f.ServiceDomain = ""
	case f.ServiceDomain == "" && isLoopback(f.Listen) && f.PublicURL == "" && f.TLSCertFile == "":
		f.ServiceDomain = "localhost"
	}
}

// rule is a mistake that the flags may have.
type rule struct {
	broken  bool
	message string
}

func broken(rules []rule) error {
	var errs []error
	for _, r := range rules {
		if r.broken {
			errs = append(errs, errors.New(r.message))
		}
	}
	return errors.Join(errs...)
}

func isHostPort(address string) bool {
	_, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	return err == nil && parsed.Addr().IsLoopback()
}

func isOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && text == u.Scheme+"://"+u.Host
}

func isPostgresURL(text string) bool {
	_, err := url.Parse(text)
	return err == nil && (strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://"))
}
