# Finding and ending a job's processes.

# launcher, when evaluated, prefixes "$@" so that it runs as part of the job: in a session of its own,
# with SIGINT restored, and only then marked, so that a marked process is never in one of our sessions.
# shellcheck disable=SC2016 # expanded when it is evaluated
launcher='
	set -- "$env" $restore "BERTH_MARK=$mark.job" "$@"
	if [ -n "$setsid" ]; then
		set -- "$setsid" "$@"
	else
		set -- "$perl" -MPOSIX -e "setsid; \$SIG{INT} = \$SIG{QUIT} = q(DEFAULT); exec @ARGV" "$@"
	fi'

# stat_of sets $stat to the fields of process $1 that follow its name: state, parent, group, session….
stat_of() {
	stat=''
	while read -r line; do stat=$line; done <"/proc/$1/stat"
	stat=${stat##*) }
	[ -n "$stat" ]
}

# scan sets $procs to the live processes that carry the mark $1 or are in one of $sessions, and their
# descendants. It adds their sessions to $sessions. Any further arguments are the only candidates.
scan() {
	wanted=BERTH_MARK=$1 procs=''
	# Without a job's own mark, the pattern would match the processes of every job.
	case $1 in '' | .*) wanted=BERTH_MARK=unknown ;; esac
	shift
	if [ -z "$linux" ]; then
		procs=$(ps -axEww -o pid=,pgid=,stat=,command= | WANTED=$wanted awk -v group="$session" \
			'$3 !~ /Z/ && ($2 == group || (index($0, ENVIRON["WANTED"]) && !index($0, "WANTED="))) { print $1 }')
		return
	fi
	environs='' stats=''
	for pid; do environs="$environs /proc/$pid/environ" stats="$stats /proc/$pid/stat"; done
	[ $# -gt 0 ] || environs='/proc/[0-9]*/environ' stats='/proc/[0-9]*/stat'
	parents=none more=1
	while [ -n "$more" ]; do
		more='' member="[0-9]+ [0-9]+ (${sessions:-none})"
		# A zombie with threads left has not let go of its GPU.
		# shellcheck disable=SC2013,SC2086 # lists of paths and patterns, none with a space
		for pid in $(LC_ALL=C grep -lsE -e "$wanted" -e "\\) [^ZX] ($parents|$member) " \
			-e "\\) Z $member( [-0-9]+){13} ([2-9]|[0-9][0-9])" $environs $stats); do
			pid=${pid#/proc/}
			adopt "${pid%/*}"
		done
		environs=''
	done
}

# shellcheck disable=SC2086 # $stat is split into its fields
adopt() {
	case "$procs " in *" $1 "*) return ;; esac
	procs="$procs $1" parents="$parents|$1" more=1
	stat_of "$1" || return 0
	set -- $stat
	case "|$sessions|$our_session|" in *"|$4|"*) ;; *) [ "$4" -le 1 ] || sessions=${sessions:+$sessions|}$4 ;; esac
}

# newest sets $newest to the last process ID that was given out, which costs a fork unless the kernel tells it.
newest() {
	if [ -n "$tells_newest" ]; then
		read -r _ _ _ _ newest </proc/loadavg
	else
		true &
		newest=$!
	fi
}

# recent sets $candidates to the processes that may be left of a job so young that process IDs cannot
# have wrapped around since process $copier. It fails for any other, which needs a scan of all /proc.
# shellcheck disable=SC2086 # $stat is split into its fields
recent() {
	[ -n "$linux" ] || return
	clock
	[ $((now - born)) -le 100 ] || return
	pid=$copier candidates='' looks=0
	# A process that forks and leaves while we count has a child further on, so count until none is new.
	for _ in 1 2 3 4 5 6; do
		newest
		[ "$newest" != $((pid + 1 - ${tells_newest:-0})) ] || return 0
		[ "$newest" -gt "$pid" ] && [ $((newest - copier)) -le 400 ] || return
		while [ "$pid" -lt "$newest" ]; do
			[ -d /proc/$((pid += 1)) ] && [ $pid != "$!" ] && ! [ /proc/$pid/fd/0 -ef "$d/out" ] || continue
			# A shell reads byte by byte, so on a busy host it is quicker to leave them all to scan.
			if [ $((looks += 1)) -le 3 ]; then
				stat_of $pid && set -- $stat && [ "$4" -ge "$copier" ] || continue # the job's sessions are all younger than the job
			fi
			candidates="$candidates $pid"
		done
	done
	return 1
}

# search is scan with a second look at the processes made meanwhile: a daemon forks and leaves in less
# time than a scan takes.
search() {
	newest
	before=$newest
	scan "$@"
	[ -z "$procs" ] && [ -n "$linux" ] || return 0
	newest
	set -- "$1"
	if [ "$newest" -gt "$before" ] && [ $((newest - before)) -le 400 ]; then
		while [ $((before += 1)) -le "$newest" ]; do [ ! -d /proc/$before ] || [ $before = "$!" ] || set -- "$@" $before; done
		[ $# -gt 1 ] || return 0
	fi
	scan "$@"
}

# sweep kills whatever is left of the job, and returns when it is dead.
sweep() {
	sessions=${sessions:-$session} pause=0.01
	while search "$mark." "$@"; [ -n "$procs" ]; do
		# shellcheck disable=SC2086 # a list of process IDs
		kill -9 $procs
		[ -z "$session" ] || kill -s KILL -- "-$session"
		set --
		sleep $pause
		[ $((rounds += 1)) -lt 20 ] || pause=0.5
	done
}

# evict kills the processes that hid from scan but have the job's output open as a descriptor
# that matches $1. It succeeds if there were any.
evict() {
	evicted=''
	# shellcheck disable=SC2231 # $1 is a pattern
	for file in /proc/[0-9]*/fd/$1; do
		[ "$file" -ef "$d/out" ] || continue
		file=${file#/proc/}
		kill -9 "${file%%/*}" && evicted=1
	done
	[ -n "$evicted" ]
}

# signal sends $1 to each of the job's processes, once.
signal() {
	load
	if [ -n "$container" ]; then
		signal_container "$1"
		return
	fi
	sessions=${sessions:-$session}
	scan "$mark.job"
	[ -z "$session" ] || kill -s "$1" -- "-$session"
	for pid in $procs; do
		if [ -n "$linux" ]; then stat_of "$pid" || continue; else stat="- - $(ps -o pgid= -p "$pid")"; fi
		# shellcheck disable=SC2086 # split into its fields
		set -- "$1" $stat
		[ "$4" = "$session" ] || kill -s "$1" "$pid"
	done
	# shellcheck disable=SC2086 # a list of process IDs
	[ "$1" != INT ] || term_background early "$d" $procs
}

# stop_job stops job $1 at time $2. $3 is half of the grace in seconds, 0, or "never".
stop_job() {
	job "$1"
	load && [ -n "$over" ] && return
	# Only a tombstone has to be written. A job that has started is signalled even on a full disk.
	note stop "$2" 2>&1
	load || return
	[ -z "$over" ] || return 0
	true >"$d/share/stop"
	(exec </dev/null >/dev/null 2>&1; escalate "$3") &
}

# escalate runs once for each stop, with its own timer, so the shortest grace wins.
escalate() {
	if [ -n "$started" ] && [ "$1" != 0 ]; then
		signal_once INT &
		[ "$1" != never ] || return
		outlives "$1" && { signal_once TERM & outlives "$1"; } || { settle; return; }
	fi
	while signal KILL; outlives 0.2; do
		[ $((kills += 1)) != 25 ] || [ -n "$container" ] || evict '[1-9]*'
	done
	settle
}

# signal_once keeps a repeated stop from interrupting a checkpoint.
signal_once() {
	set -C
	true >"$d/sent-$1" || [ ! -e "$d/sent-$1" ] || return
	signal "$1"
}
