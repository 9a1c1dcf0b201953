#!/bin/sh
# Builds an archive for each platform, and SHA256SUMS: deploy/release.sh VERSION [FOLDER]
#
#   PLATFORMS         those that get an archive with the client
#   SERVER_PLATFORMS  those whose archive also has berthd, which takes minutes to compile for each
#   BUILD_FLAGS       for go build
set -eu

version=${1:-}
case $version in
v[0-9]*[!0-9A-Za-z.+-]* | [!v]* | v[!0-9]* | v | '')
	echo "usage: $0 VERSION [FOLDER], with a version such as v1.2.0" >&2
	exit 2
	;;
esac
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${2:-$root/dist}"
out=$(cd "${2:-$root/dist}" && pwd)

: "${PLATFORMS=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
: "${SERVER_PLATFORMS=linux/amd64 linux/arm64}"
: "${BUILD_FLAGS=-trimpath}"
export CGO_ENABLED="${CGO_ENABLED:-0}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$root"

for platform in $PLATFORMS; do
	name=berth_${version}_${platform%/*}_${platform#*/}
	mkdir -p "$stage/$name/schema"
	cp schema/*.json "$stage/$name/schema/"
	cp -R LICENSE README.md docs examples "$stage/$name/"
	programs=./cmd/berth
	case " $SERVER_PLATFORMS " in *" $platform "*)
		programs="$programs ./cmd/berthd"
		mkdir "$stage/$name/deploy"
		cp deploy/berthd.service deploy/alerts.yml "$stage/$name/deploy/"
		;;
	esac
	# shellcheck disable=SC2086 # both are lists of words
	GOOS=${platform%/*} GOARCH=${platform#*/} go build $BUILD_FLAGS -o "$stage/$name/" \
		-ldflags "-s -w -X github.com/berth-run/berth/internal/version.release=$version" $programs
	tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
	rm -r "${stage:?}/$name"
	echo "$out/$name.tar.gz"
done

cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum berth_"$version"_*.tar.gz >SHA256SUMS
else
	shasum -a 256 berth_"$version"_*.tar.gz >SHA256SUMS
fi
