# Jobs with an image: what the container's first shell does. "$@" is the program, or empty for the commands.

enter_container() {
	exec </dev/null 4>&1 >&2
	share=/.berth/share work=$PWD peers_dir=/tmp/berth-peers
	why=$(enter_work 2>&1) && enter_work || refuse "cannot use the working folder: $why"
	if [ $# = 0 ]; then
		shell=${shell:-sh}
		find_shell || refuse "the image has no shell named $shell"
		set -- "$shell" "$share/commands" /.berth
	fi
	raise_limits
	[ -z "$has_ledger" ] || ask_host
	why=$(each_upload place 2>&1) || refuse "cannot place the files: $why"
	[ -z "$has_ledger" ] || echo placed >&4
	why=$(place_checkpoint 2>&1) || refuse "cannot put the checkpoint back: $why"
	printf 'cwd %s\n' "$(pwd -P)" >&4
	if [ -n "$python" ]; then
		# With the job's variables, which may name a proxy or an index.
		(set -- "$python"; export_env; make_python "$1") 4>&- || refuse "cannot supply Python $python: see the log"
		export VIRTUAL_ENV=/tmp/berth-venv
	fi
	[ -z "$nested" ] || start_docker || refuse 'the nested Docker did not start: see the log'
	[ -z "$has_peers" ] || ! prepare_peers 4>&- || set -- /bin/sh "$peers_dir/serve" "$needs_peers" "$@"
	[ ! -e "$share/stop" ] || refuse stopped
	export_env
	echo ready >&4
	# A new program, so that /proc/1/environ has the job's variables for those who join it.
	exec /bin/sh /.berth/share/init "$@" 4>&-
}

refuse() {
	set -f
	# shellcheck disable=SC2086 # splitting joins its lines into one
	echo error $1 >&4
	exit 1
}

# ask_host has the host's ledger look at the uploads, since those that land in a volume land on the host.
ask_host() {
	each_upload name_destination
	echo admit >&4
	until [ -s "$share/answer" ] && read -r why <"$share/answer"; do sleep 0.05 2>/dev/null || sleep 1; done
	[ -z "$why" ] || refuse "cannot place the files: $why"
}

name_destination() {
	case $2/ in "${work%/}"/*) within=w ;; *) within=- ;; esac
	resolve "$2"
	printf 'destination %s %s %s %s\n' "$1" "$3" $within "$to" >&4
}

# leave_root finds a repository a folder in an image that names none.
leave_root() {
	[ "$work" = / ] || return 0
	if mkdir -p /workspace 2>/dev/null && [ -w /workspace ]; then work=/workspace; else work=/tmp/workspace; fi
}

has() { command -v "$1" >/dev/null; }

# make_python makes a virtual environment with Python $1, pip and uv, from whichever of them the image has.
make_python() {
	venv=/tmp/berth-venv
	if "python$1" -m venv --system-site-packages $venv >/dev/null 2>&1; then
		has uv || $venv/bin/pip install -q --disable-pip-version-check --retries 1 uv || echo 'uv could not be installed.'
		return 0
	fi
	rm -rf $venv
	if ! has uv; then
		python3 -m pip --version >/dev/null 2>&1 ||
			{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends python3-pip; } >/dev/null || return
		python3 -m pip install -q --disable-pip-version-check --target /tmp/berth-uv uv || return
		PATH=/tmp/berth-uv/bin:$PATH
	fi
	uv venv -q --seed --python "$1" $venv || return
	[ ! -d /tmp/berth-uv ] || ln -s /tmp/berth-uv/bin/uv* $venv/bin/
}

# leave_root_cgroup lets nested containers have limits: a cgroup that holds processes cannot pass on its controllers.
leave_root_cgroup() {
	[ -f /sys/fs/cgroup/cgroup.controllers ] && mkdir -p /sys/fs/cgroup/init && echo $$ >/sys/fs/cgroup/init/cgroup.procs
}

start_docker() {
	has dockerd || { echo 'The image has no dockerd.'; return 1; }
	# On the host's network, its bridge and its firewall rules would replace those of the host's Docker.
	[ -n "$bridge" ] || set -- --bridge=none --iptables=false --ip6tables=false
	# dind, where the image has it, readies the cgroups and mounts first.
	has dind || leave_root_cgroup 2>/dev/null
	$(command -v dind) dockerd "$@" >/tmp/dockerd.log 2>&1 4>&- &
	tries=0
	until docker info >/dev/null 2>&1; do
		kill -0 $! 2>/dev/null && [ $((tries += 1)) -le 120 ] || { tail -n 20 /tmp/dockerd.log; return 1; }
		sleep 0.5
	done
}
