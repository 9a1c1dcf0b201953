package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec"
)

// Roles says which halves of berthd a process runs.
type Roles struct{ Web, Worker bool }

// Set reads a list such as web,worker.
func (r *Roles) Set(text string) error {
	*r = Roles{}
	for role := range strings.SplitSeq(text, ",") {
		switch strings.ToLower(strings.TrimSpace(role)) {
		case "web":
			r.Web = true
		case "worker":
			r.Worker = true
		default:
			return errors.New("write web, worker or web,worker")
		}
	}
	return nil
}

func (r *Roles) String() string {
	switch {
	case !r.Worker:
		return "web"
	case !r.Web:
		return "worker"
	}
	return "web,worker"
}

// Type names the value in --help.
func (*Roles) Type() string { return "list" }

// Blocks is how many blocks the local fleet has, or AutoBlocks.
type Blocks int

// AutoBlocks leaves the number to the machine's size.
const AutoBlocks Blocks = placement.AutoBlocks

const maxBlocks = 1024

// Set reads a count or "auto".
func (b *Blocks) Set(text string) error {
	if strings.EqualFold(text, "auto") {
		*b = AutoBlocks
		return nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 || count > maxBlocks {
		return fmt.Errorf("write auto, or a number from 0 to %d", maxBlocks)
	}
	*b = Blocks(count)
	return nil
}

func (b *Blocks) String() string {
	if *b == AutoBlocks {
		return "auto"
	}
	return strconv.Itoa(int(*b))
}

// Type names the value in --help.
func (*Blocks) Type() string { return "count" }

// Size is a number of bytes. As in configurations, its units are powers of 1,024 however they are spelt.
type Size int64

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$`)

// Set reads a size such as 128MB, or a number of bytes.
func (s *Size) Set(text string) error {
	if match := sizePattern.FindStringSubmatch(strings.ToLower(text)); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64) // out of range it is infinite
		bytes := number * map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}[match[2]]
		if bytes >= 1<<10 && bytes <= 1<<40 {
			*s = Size(bytes)
			return nil
		}
	}
	return errors.New("write a size from 1KB to 1TB, such as 128MB")
}

func (s *Size) String() string { return spec.Size(float64(*s) / (1 << 30)).String() }

// Type names the value in --help.
func (*Size) Type() string { return "size" }

// duration is a flag that takes a configuration's durations, and "off" for zero.
type duration time.Duration

// Set needs a unit, lest a retention of 30 be taken for seconds where days were meant.
func (d *duration) Set(text string) error {
	if strings.EqualFold(text, "off") {
		*d = 0
		return nil
	}
	length, ok := quantity.Duration(text, time.Second)
	if _, bare := quantity.Number(text); bare || !ok {
		return errors.New("write a duration of at least a second with its unit, such as 90d, 12h or 30s")
	}
	*d = duration(length)
	return nil
}

func (d *duration) String() string {
	if *d == 0 {
		return "off"
	}
	return spec.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

// LogFormat is how berthd writes its own log.
type LogFormat string

// The formats of berthd's log.
const (
	TextLog LogFormat = "text"
	JSONLog LogFormat = "json"
)

// Set reads text or json.
func (f *LogFormat) Set(text string) error {
	if *f = LogFormat(strings.ToLower(text)); *f != TextLog && *f != JSONLog {
		return errors.New("write text or json")
	}
	return nil
}

func (f *LogFormat) String() string { return string(*f) }

// Type names the value in --help.
func (*LogFormat) Type() string { return "format" }

type level slog.Level

func (l *level) Set(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return errors.New("write debug, info, warn or error")
	}
	return nil
}

func (l *level) String() string { return strings.ToLower(slog.Level(*l).String()) }
func (*level) Type() string     { return "level" }
