# Starting a job and seeing it to its end.

# start starts job $1 with mark $2 at time $3, under lease $4 with blocks $5…, as $spec describes.
start() {
	job "$1"
	if [ ! -s "$record" ]; then
		make_folder 2>&1 || return
		# The supervisor inherits these two. Watchers learn of the start and the end when they close.
		command exec 7<>"$d/starting" 8<>"$d/alive" || return
		compete "$@"
		exec 7>&- 8>&-
	fi
	[ -s "$record" ] || { echo "cannot write $record: is the disk full?"; return 1; }
	report
}

make_folder() {
	[ ! -p "$d/out" ] || return 0
	mkdir -p "$d/work" "$d/share" && true >>"$d/log" || return
	# A concurrent start may be making the same pipes.
	why=$(mkfifo "$d/starting" "$d/alive" "$d/out" 2>&1) || [ -p "$d/out" ] || { echo "$why"; return 1; }
}

compete() {
	mine=$2-$$
	clock
	born=$now
	note start "$mine" "$3" "$now" "$this_boot"
	load && [ "$mark" = "$mine" ] || return
	shift 3
	if ! echo "$*" >"$d/lease"; then
		note error "cannot write to $d: is the disk full?"
	elif ! holds "$@"; then
		note lost "$why"
	elif ! vacant "$@"; then
		note busy "$why"
	else
		detach
		return
	fi
	finish
}

detach() {
	if [ -n "$restore" ] || [ -z "$setsid" ]; then
		(supervise) &
		return
	fi
	# With neither GNU env nor perl to restore SIGINT, avoid the "&" that ignores it:
	# the second setsid finds itself a group leader, and so forks.
	# shellcheck disable=SC2016 # expanded by the new shell
	printf '%s\n' "$library" "run() { $spec
	}" 'root=$1 born=$3; job "$2"; find_tools; load; spec=run; supervise' |
		"$setsid" "$setsid" /bin/sh -s "$root" "$id" "$born" >/dev/null 2>&1
}

supervise() {
	exec </dev/null >/dev/null 2>&1
	eval "$spec"
	phase=start
	# Output goes through a pipe, because "echo >/dev/stderr" would truncate a file.
	(
		exec <"$d/out" >>"$d/log" 7>&- 8>&-
		# A full disk loses output, but does not end the job.
		until LC_ALL=C cat; do [ $? = 1 ] || break; done
	) &
	copier=$!
	exec 3>"$d/out"
	if [ -n "$image" ]; then run_container; else run_direct; fi
	clean_up
	[ -z "$ledger_script" ] || with_ledger release
	[ ! -d "$d/peers" ] || rm -rf "$d/peers"
	finish
	exit
}

run_direct() {
	prepare_direct && [ ! -e "$d/share/stop" ] && began || return
	exec 7>&-
	(
		# Descriptor 9 gives away a process that a scan missed: one in mid-exec shows no variables.
		exec >&3 2>&3 9>&3 3>&- 8>&-
		set -- "$shell" "$d/share/commands" "$d"
		[ -z "$has_peers" ] || set -- /bin/sh "$peers_dir/serve" "$needs_peers" "$@"
		eval "$launcher"
		export_env
		exec "$@"
	)
	note ended $?
}

prepare_direct() {
	work=$d/work share=$d/share
	# A provider puts its own keys among the variables of a rented container.
	[ -z "$image_env" ] || inherit 1 '/^[A-Z_]*API_KEY=/d; /^[A-Z_]*PUBLIC_KEY=/d; /^JUPYTER_TOKEN=/d;'
	write_share || return
	attempt 'cannot use the working folder' enter_work || return
	find_shell || fail "the host has no shell named $shell" || return
	printf '%s\n' "$PWD" >"$d/cwd"
	fetch_files && attempt 'cannot place the files' place_files || return
	attempt 'cannot put the checkpoint back' place_checkpoint || return
	enter start
	if [ -n "$python" ]; then
		step "python$python" -m venv "$d/venv" || fail "cannot make a Python $python environment" || return
		export VIRTUAL_ENV="$d/venv"
	fi
	peers_dir=$d/peers
	[ -z "$has_peers" ] || prepare_peers 2>&3 || has_peers=''
	extend_path
}

place_files() {
	if [ -n "$ledger_script" ]; then with_ledger place_on_host; else each_upload place; fi
}

# extend_path appends the folders that only an interactive login has on its PATH.
extend_path() {
	[ -s "$root/path" ] && IFS= read -r rest <"$root/path" || return 0
	rest=$rest:
	while [ -n "$rest" ]; do
		folder=${rest%%:*} rest=${rest#*:}
		case :$PATH: in *:"$folder":*) continue ;; esac
		case $folder in /*) PATH=$PATH:$folder ;; esac
	done
}

write_share() {
	[ -z "$any_port" ] || pick_port || fail 'no port is free' || return
	[ -z "$gpus" ] || echo "$gpus" >"$d/gpus"
	printf '%s\n' "$commands" >"$d/share/commands" && printf '%s' "$hostfile" >"$d/share/hostfile" &&
		{ [ -z "$ledger_script" ] || printf '%s\n' "$ledger_script" >"$d/ledger"; } ||
		fail "cannot write to $d: is the disk full?"
}

# enter notes the phase that the start is in, if that is news.
enter() {
	[ "$1" != "$phase" ] || return 0
	phase=$1
	clock
	note phase "$1" "$now"
}

# began says that the command is about to run.
began() {
	clock
	note started "$now"
}

# step runs a program that prepares the job. A stop kills it.
step() {
	[ ! -e "$d/share/stop" ] || return
	(
		exec >&3 2>"$d/errors" 3>&- 7>&- 8>&-
		eval "$launcher"
		exec "$@"
	)
	set -- $?
	[ ! -s "$d/errors" ] || cat "$d/errors" >&3
	return "$1"
}

# attempt runs the function $2 in this shell, and fails the start with $1 if it fails.
attempt() { "$2" 2>"$d/errors" || fail "$1"; }

# fail records why the job could not start: $1, and the first complaint or last word of what failed.
fail() {
	[ ! -e "$d/share/stop" ] || return 1
	why=''
	if [ -s "$d/errors" ]; then
		while read -r line; do
			case $why in fatal:* | [Ee]rror*) ;; *) why=${line:-$why} ;; esac
		done <"$d/errors"
	fi
	printf 'error %s\n' "$(printf '%.2000s' "$1${why:+: $why}" | tr '\n' ' ')" >>"$record"
	return 1
}

# clone fetches $1 at branch $2 and commit $3 into the staging folder. If there is a login $4, it goes
# to the server $5 and no other. Further arguments are git's.
clone() {
	url=$1 branch=$2 commit=$3 to=$d/share/files/repo/content server=$5
	export BERTH_GIT_LOGIN="$4"
	shift 5
	git_step clone -q ${branch:+"--branch=$branch"} "$@" -- "$url" "$to" || fail 'cannot clone the repository' || return
	[ -z "$commit" ] || git_step -C "$to" checkout -q "$commit" -- || fail "cannot check out $commit" || return
	[ ! -f "$to/.gitmodules" ] || git_step -C "$to" submodule -q update --init --recursive || fail 'cannot clone a submodule' || return
	unset BERTH_GIT_LOGIN
}

# note_commit records the commit that was cloned. An empty repository has none.
note_commit() {
	git_commit=$(git --git-dir="$d/share/files/repo/content/.git" rev-parse -q --verify HEAD) || return 0
	note commit "$git_commit"
}

# git_step keeps the login out of every command line, and from the host's helpers, which might store it.
git_step() {
	# shellcheck disable=SC2016 # expanded by git's helper
	[ -z "$server" ] || set -- -c credential.helper= -c "credential.$server.helper="'!printf "%s\n" "$BERTH_GIT_LOGIN"; :' "$@"
	step sh -c "${confined:+$as_stranger}"'GIT_TERMINAL_PROMPT=0 exec git "$@"' git "$@"
}

# as_stranger leaves git none of the login's files, keys, tickets or settings: only its way to the network.
# shellcheck disable=SC2016 # expanded by the shell that runs git
as_stranger='
	for name in $(env | sed -n "s/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p"); do
		case $name in
		PATH | LD_LIBRARY_PATH | BERTH_MARK | BERTH_GIT_LOGIN | *_proxy | *_PROXY | SSL_CERT_* | GIT_SSL_CA*) ;;
		*) unset "$name" ;;
		esac
	done
	export HOME=/dev/null KRB5CCNAME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ALLOW_PROTOCOL=http:https
'

# unpack extracts the cached archive $2 into the staging folder $1.
unpack() {
	mkdir -p "$d/share/files/$1" 2>"$d/errors" &&
		step tar -xzof "$root/archives/$2" -C "$d/share/files/$1" || fail 'cannot unpack the files'
}

# pick_port sets $port to one that nothing listens on. Starting from a process ID keeps apart jobs
# that have yet to listen, even those of different hosts on one machine.
pick_port() {
	port=$copier tries=0
	while [ $((tries += 1)) -le 100 ]; do
		port=$((20000 + port % 12000))
		if ! grep -qs "^ *[0-9]*: [0-9A-F]*:$(printf %04X $port) " /proc/net/tcp /proc/net/tcp6 &&
			! grep -qsx $port "$root"/jobs/*/port && { [ -n "$linux" ] || ! nc -z 127.0.0.1 $port; }; then
			echo $port >"$d/port"
			note any $port
			return
		fi
		port=$((port + 4999))
	done
	return 1
}

clean_up() {
	load
	[ -z "$stopped" ] || [ -z "$session" ] || linger
	for file in "$d"/exec-*; do [ ! -e "$file" ] || rm -f "$file"; done
	if recent; then young=1; else young='' candidates=''; fi
	exec 3>&-
	if [ -n "$young" ] && [ -z "$candidates" ]; then
		wait "$copier"
		return
	fi
	# shellcheck disable=SC2086 # a list of process IDs
	sweep $candidates
	tries=0
	while kill -0 "$copier"; do
		sleep 0.005
		case $((tries += 1)) in
		*00) ! evict '[1-9]*' || sweep ;;
		10) ! evict '[129]' || sweep ;;
		esac
	done
}

# linger gives the rest of a stopped job its grace after its shell has gone.
linger() {
	sessions=$session told=''
	while search "$mark.job"; [ -n "$procs" ]; do
		# shellcheck disable=SC2086 # a list of process IDs
		set -- $procs
		term_background late "$d" "$@"
		tries=0
		while sleep 0.05; kill -0 "$1" && [ $((tries += 1)) -lt 20 ]; do :; done
	done
}
