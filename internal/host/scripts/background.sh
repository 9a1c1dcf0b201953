# Stopping programs that were started with "&". A shell has them ignore SIGINT and SIGQUIT, so they get
# SIGTERM at once. This file is also loaded inside containers.

# status_of sets $name and $parent for process $1, and $ignored to 2 for SIGINT plus 4 for SIGQUIT.
status_of() {
	while read -r key value _; do
		case $key in
		Name:) name=$value ;;
		PPid:) parent=$value ;;
		SigIgn:) ignored=$((0x${value#"${value%?}"} & 6)); return ;;
		esac
	done <"/proc/$1/status"
	return 1
}

# is_shell takes the process that status_of has just read.
is_shell() {
	case $name in sh | ash | bash | dash | zsh) return 0 ;; esac
	[ "/proc/$1/exe" -ef /bin/sh ] || [ "/proc/$1/exe" -ef /bin/bash ]
}

# left_to_parent succeeds if a program above the process, or a shell that was told earlier, decides when it ends.
left_to_parent() {
	while :; do
		case " $members " in *" $parent "*) ;; *) return 1 ;; esac
		case " $told_before " in *" $parent "*) return 0 ;; esac
		set -- "$parent"
		status_of "$1" || return 1
		is_shell "$1" || return 0
	done
}

# term_background looks among the job's processes $3…, and notes in the folder $2 whom it has told.
# $1 is "early" while the job's shell may run. Shells ignore SIGQUIT anyway, so they wait until it is "late",
# when whatever is left is in the background.
term_background() {
	when=$1 notes=$2 told_before=$told
	shift 2
	members=$*
	for pid; do
		status_of "$pid" || continue
		case $when:$ignored in
		early:6) ! is_shell "$pid" || continue ;;
		late:[26]) ;;
		*) continue ;;
		esac
		# The rest of a pipeline ends with its first program, which may still have something to say.
		[ ! -p "/proc/$pid/fd/0" ] && ! left_to_parent || continue
		told="$told $pid"
		set -C
		if true >"$notes/sent-TERM-$pid" || [ ! -e "$notes/sent-TERM-$pid" ]; then kill -s TERM "$pid"; fi
		set +C
	done
}

# term_in_container is term_background for all of a container's processes but the first.
term_in_container() {
	set -- "$1" /dev/shm
	for pid in /proc/[0-9]*; do [ "$pid" = /proc/1 ] || set -- "$@" "${pid#/proc/}"; done
	term_background "$@"
}
