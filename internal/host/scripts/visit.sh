# Looking into a running job.

describe() {
	job "$1"
	! load || report
}

# running succeeds if job $1 runs, and otherwise says that it does not.
running() {
	job "$1"
	tries=0
	# A job's shell takes a moment to say who it is.
	while load && [ -n "$started" ] && [ -z "$ended$over" ]; do
		[ -z "$session$container" ] || return 0
		[ $((tries += 1)) -le 100 ] || break
		sleep 0.05
	done
	say absent
	return 1
}

# admit stores the script $3 under the name $2 where job $1 runs, and says how to run it. A terminal
# would echo a script sent over its input. The script's first act is to delete itself.
admit() {
	running "$1" || return 0
	if [ -n "$plain" ]; then
		echo 'the image has no shell'
		return 1
	elif [ -n "$container" ]; then
		printf '%s\n' "leader=1 $3" | docker exec -i "$container" /bin/sh -c "umask 077 && cat >/dev/shm/$2" 2>&1 || return
		say container "$container"
	else
		(umask 077 && printf '%s\n' "leader=$session $3" >"$d/$2") 2>&1 || return
		# The supervisor deletes such files after noting the end, and before its last sweep.
		running "$1" || rm -f "$d/$2"
		say mark "$mark"
	fi
}

# hang_up tells process $2 of job $1 that its caller has left.
hang_up() {
	running "$1" || return 0
	if [ -n "$container" ]; then
		docker exec "$container" /bin/sh -c "kill -s HUP -$2 || kill -s HUP $2"
	else
		sessions=''
		scan "$mark.exec"
		for pid in $procs; do [ "$pid" != "$2" ] || kill -s HUP -- "-$2" || kill -s HUP "$2"; done
	fi
}

usage() {
	running "$1" || return 0
	if [ -n "$container" ]; then container_usage; else process_usage; fi
	[ -s "$d/gpus" ] || return 0
	while read -r line; do say gpu "$line"; done <"$d/gpus"
	read -r vendor _ <"$d/gpus"
	if [ "$vendor" = amd ]; then
		set -- amd-smi metric --json --usage --mem-usage
	else
		set -- nvidia-smi --query-gpu=index,utilization.gpu,memory.used --format=csv,noheader,nounits
	fi
	! command -v timeout >/dev/null || set -- timeout -s KILL 20 "$@"
	"$@" </dev/null | while read -r line || [ -n "$line" ]; do say "$vendor" "$line"; done
}

process_usage() {
	sessions=$session
	scan "$mark."
	if [ -z "$linux" ]; then
		# shellcheck disable=SC2046 # splitting drops the padding
		for pid in $procs; do say ps $(ps -o time=,rss= -p "$pid"); done
		return
	fi
	ticks=0 pages=0
	for pid in $procs; do
		# shellcheck disable=SC2086 # split into its fields
		stat_of "$pid" && set -- $stat || continue
		ticks=$((ticks + ${12} + ${13} + ${14} + ${15})) pages=$((pages + ${22}))
	done
	say microseconds $((ticks * 10000))
	say bytes $((pages * $(getconf PAGESIZE || echo 4096)))
}

container_usage() {
	pid=$(ask_docker .State.Pid)
	[ -r "/proc/$pid/cgroup" ] || return
	while IFS=: read -r _ controllers group; do
		case ,$controllers, in
		,,)
			group=/sys/fs/cgroup$group
			[ -r "$group/memory.current" ] || continue
			say microseconds "$(sed -n 's/^usage_usec //p' "$group/cpu.stat")"
			say bytes "$(cat "$group/memory.current")"
			say cached "$(sed -n 's/^inactive_file //p' "$group/memory.stat")"
			;;
		*,cpuacct,*) say nanoseconds "$(cat "/sys/fs/cgroup/cpuacct$group/cpuacct.usage")" ;;
		*,memory,*)
			say bytes "$(cat "/sys/fs/cgroup/memory$group/memory.usage_in_bytes")"
			say cached "$(sed -n 's/^total_inactive_file //p' "/sys/fs/cgroup/memory$group/memory.stat")"
			;;
		esac
	done <"/proc/$pid/cgroup"
}
