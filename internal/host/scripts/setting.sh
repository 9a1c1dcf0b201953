# A job's folder, files and variables. This file is also loaded inside containers.

enter_work() {
	choose_work
	{ [ -d "$work" ] || mkdir -p "$work"; } && cd "$work" && work=$PWD
}

# find_shell makes $shell a path, without the fork that $(command -v) costs.
find_shell() {
	if [ -n "$shell" ]; then set -- "$shell"; else set -- bash sh; fi
	for name; do
		case $name in /*) [ -x "$name" ]; return ;; esac
		rest=$PATH:/bin:
		while [ -n "$rest" ]; do
			folder=${rest%%:*} rest=${rest#*:}
			if [ -f "$folder/$name" ] && [ -x "$folder/$name" ]; then
				shell=$folder/$name
				return
			fi
		done
	done
	return 1
}

# raise_limits lifts the soft limits on open files and locked memory to the hard ones, without a fork.
# shellcheck disable=SC3045 # every sh that runs on Linux has these options
raise_limits() {
	[ -r /proc/self/limits ] || return 0
	while read -r _ kind what _ hard _; do
		case "$kind $what:$hard" in
		'open files:'*) ulimit -S -n "$hard" ;;
		'locked memory:unlimited') ulimit -S -l unlimited ;;
		'locked memory:'*) ulimit -S -l $((hard / 1024)) ;;
		esac
	done </proc/self/limits 2>/dev/null
	return 0
}

# resolve sets $to to the path $1, with the links followed in as much of it as is a folder.
resolve() {
	to=$1 rest=''
	until [ -d "$to/" ]; do rest=/${to##*/}$rest to=${to%/*}; done
	to=$(cd -P "$to/" && printf %s. "${PWD%/}") && to=${to%.}$rest && to=${to:-/}
}

# place copies the staged file or folder $1 to $2. If $2 is a folder with something in it, $3 says
# whether to merge, skip or raise an error, or to merge and keep the times of the files: "restore".
place() {
	from=$share/files/$1/content
	# The ledger drops what is in place already, and has its own say on a repo's folder.
	[ -e "$from" ] || return 0
	[ ! -e "$share/files/$1/admitted" ] || set -- "$1" "$2" merge
	options=-RPf
	[ "$3" != restore ] || options=-RPfp
	if [ ! -d "$from" ]; then
		[ ! -d "$2" ] || { echo "$2 is a folder" >&2; return 1; }
		mkdir -p "${2%/*}/" && { [ ! -L "$2" ] || rm "$2"; } && cp $options "$from" "$2"
		return
	fi
	if [ -d "$2" ] && [ -n "$(ls -A "$2")" ]; then
		case $3 in
		skip) return 0 ;;
		error) echo "$2 is not empty: choose another path, or set if_exists: skip" >&2; return 1 ;;
		esac
		# Never write through a link that is already there.
		(cd "$from" && find . ! -name . -exec sh -c 'for f; do [ ! -L "$0/$f" ] || rm "$0/$f" || exit; done' "$2" {} +) || return
	fi
	mkdir -p "$2" || return
	[ "$3" = restore ] || { cp $options "$from/." "$2"; return; }
	# The folder itself may be a volume, whose times are not this user's to set.
	(cd "$from" && find . ! -name . -prune -exec sh -c "cp $options"' "$@" "$0"' "$2" {} +)
}

# place_checkpoint puts a staged checkpoint at $checkpoint in the working folder.
place_checkpoint() {
	from=$share/files/checkpoint/content
	[ -n "$checkpoint" ] && [ -e "$from" ] || return 0
	resolve "$work" && top=${to%/} && resolve "${work%/}/$checkpoint" || return
	case $to/ in "$top"/*) ;; *) echo "a link leads $checkpoint out of the working folder" >&2; return 1 ;; esac
	# Moving takes no time or room, but a container cannot write to its share.
	if [ "$share" = /.berth/share ] || [ -e "$to" ] || [ -L "$to" ]; then
		place checkpoint "$to" restore
	else
		mkdir -p "${to%/*}/" && mv "$from" "$to"
	fi
}

# inherit exports the environment of process $1, without the lines that the sed commands $2 delete.
inherit() {
	[ -r "/proc/$1/environ" ] || return 0
	eval "$(LC_ALL=C; export LC_ALL; tr '\000\n' '\n\001' <"/proc/$1/environ" |
		sed -n "/^BERTH_MARK=/d; $2 s/'/'\\\\''/g; s/^[A-Za-z_][A-Za-z0-9_]*=.*/command export '&'/p" | tr '\001' '\n')" 2>/dev/null
}
