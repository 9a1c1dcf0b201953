# Probes: commands that a sick driver, daemon or disk can hang. Loaded only for an inspection or a check.

has() { command -v "$1" >/dev/null; }

# bounded runs a program for $limit seconds at most. Not even SIGKILL ends one that is stuck in a driver,
# so berthd keeps a deadline too.
bounded() {
	has "$1" || return 127
	if has timeout; then timeout -s KILL "${limit:-10}" "$@"; else "$@"; fi </dev/null
}

# probe runs the command $2… in the background, and reports its output and exit code under the name $1.
probe() {
	name=$1
	shift
	{
		{ "$@" 2>&1 4>&-; say code "$name" $? >&4; } | tail -c 200000 | while IFS= read -r line || [ -n "$line" ]; do
			# Only a short write stays whole beside those of other probes.
			printf '\036%s line %s %.3000s\n' "$nonce" "$name" "$line"
		done
		say answered "$name"
	} 4>&1 &
}

check_docker() {
	bounded docker version --format 'version {{.Server.Version}}' || return
	[ -e "$root/mountable" ] || [ ! -d "$root/jobs" ] || try_mount
}

inspect_docker() {
	check_docker || return
	bounded docker network ls --format 'network {{.Name}}'
	# shellcheck disable=SC2016 # the variables are Docker's
	bounded docker info --format '{{range $name, $_ := .Runtimes}}runtime {{$name}}{{println}}{{end}}'
	return 0
}

# try_mount asks whether Docker can reach the state folder, which root cannot on an NFS export with root_squash.
# The daemon looks at a container's mounts before it looks for the image, and no image has this name.
try_mount() {
	source=$(printf %s "$root/jobs" | sed 's/"/""/g')
	case $(bounded docker create --pull never --mount "type=bind,\"source=$source\",target=/jobs" berth.invalid/none 2>&1) in
	*'invalid mount config'*)
		echo "it cannot read $root, as on NFS with root_squash: set state_dir to a folder on a local disk"
		return 1
		;;
	*[Nn]'o such image'*) true >"$root/mountable" ;;
	esac
	return 0
}

# learn_path stores the PATH of an interactive login, so that no job has to wait for one. It ends what the login files start.
learn_path() {
	mark=login-$nonce session='' sessions=''
	# shellcheck disable=SC2016 # expanded by the last shell
	set -- "BERTH_PATH=$root/path.new" "${SHELL:-/bin/sh}" -l -i -c 'exec /bin/sh -c '\''echo "$PATH" >"$BERTH_PATH"'\'
	eval "$launcher"
	(cd && bounded "$@") >/dev/null 2>&1 &
	first=$!
	wait $first
	[ ! -s "$root/path.new" ] || mv -f "$root/path.new" "$root/path"
	true &
	set -- $!
	[ $! -gt $first ] || set --
	while [ $((first += 1)) -lt $! ]; do [ ! -d /proc/$first ] || set -- "$@" $first; done
	sweep "$@" 2>/dev/null
}

# try_disk writes as well as measures, since a quota or a read-only mount shows in no figure.
# A state folder that was deleted is no fault: the next login makes it again.
try_disk() {
	# shellcheck disable=SC2016 # the inner shell expands them
	bounded /bin/sh -c '[ -d "$1" ] || exit 0; df -Pk "$1"; printf "%4096s" "" >"$1/probe" && rm -f "$1/probe"' sh "$root"
}

run_health_check() { cd && bounded /bin/sh -c "$1"; }

# kernel_log prints the lines that match $1, where the login may read it.
kernel_log() { bounded dmesg | grep -E "$1"; }

# amd_nodes names the render node of each PCI address, and then the devices that ROCr can open.
amd_nodes() {
	for link in /dev/dri/by-path/pci-*-render; do
		[ ! -e "$link" ] || echo "$link $(readlink -f "$link")"
	done
	for file in /sys/class/kfd/kfd/topology/nodes/*/properties; do
		[ -r "$file" ] || continue
		minor=0 unique=0 node=${file%/properties}
		while read -r key value; do
			case $key in
			drm_render_minor) minor=$value ;;
			unique_id) unique=$value ;;
			esac
		done <"$file"
		[ ! -w "/dev/dri/renderD$minor" ] || echo "node ${node##*/} /dev/dri/renderD$minor $unique"
	done
}
