// Package version says which release of Berth a binary is.
package version

import "runtime/debug"

// release is set by deploy/release.sh through the linker's -X flag.
var release string

// String returns the release, such as v1.2.0, or what the Go toolchain recorded of the source, or "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
