# The files of this folder are loaded into each shell that berthd keeps on a host. They are POSIX sh,
# and prefer builtins because every fork shows in the time from one job to the next.
# This one has the state on disk, which docs/hosts.md describes.

# say sends berthd an event. All other output is data.
say() { printf '\036%s %s\n' "$nonce" "$*"; }

# choose_root puts the state folder in $1. Machines that share that folder must not share their state.
choose_root() {
	root=${1%/}/host existing=$1
	while [ "$existing" != "${existing%/*}" ] && [ ! -d "$existing" ]; do existing=${existing%/*}; done
	case $(stat -f -c %T "$existing/") in
	nfs* | lustre | gpfs | ceph | fhgfs | beegfs | cifs | smb* | panfs | wekafs | fuse) root=$root-$(uname -n) ;;
	# GNU stat calls every FUSE file system fuseblk, and has no name for WekaFS.
	fuseblk | UNKNOWN* | *afs | gfs* | ocfs2 | v9fs) keeps_root || root=$root-$(uname -n) ;;
	esac
}

# keeps_root succeeds if this machine already has its state in $root, as earlier releases left it.
keeps_root() {
	[ -d "$root" ] && [ ! -d "$root-$(uname -n)" ] && { [ -n "$joined" ] || grep -rqs "^start .* $this_boot\$" "$root/records"; }
}

# boot readies this shell to use the state folder $root.
boot() {
	if ! { [ -s "$root/format" ] && [ -d "$root/blocks" ] && [ -d "$root/records" ] && [ -d "$root/jobs" ]; }; then
		(umask 077 && mkdir -p "$root/blocks" "$root/records" "$root/archives" "$root/jobs" &&
			{ [ -s "$root/format" ] || echo "$format" 1<>"$root/format"; }) 2>&1 || return
	fi
	read -r found <"$root/format"
	if [ "$found" != "$format" ]; then
		echo "$root has format $found, and this berthd reads format $format: upgrade berthd"
		return 1
	fi
	unset SSH_CLIENT SSH_CONNECTION SSH_AUTH_SOCK
	cd / || return
	raise_limits
	trap 'kill -9 $waiter $follower' EXIT
	trap exit HUP PIPE TERM
	say root "$root"
}

# shellcheck disable=SC2086 # $stat is split into its fields
find_tools() {
	waiter='' follower='' linux='' restore='' tells_newest=''
	env=$(command -v env) setsid=$(command -v setsid)
	[ -n "$setsid" ] || perl=$(command -v perl)
	! "$env" --default-signal true || restore=--default-signal
	# Process IDs mean nothing once the machine, or the container that stands for it, has restarted.
	if [ -r /proc/self/stat ]; then
		linux=1
		read -r this_boot </proc/sys/kernel/random/boot_id
		stat_of 1 && set -- $stat && this_boot=${this_boot%%-*}.${20}
		stat_of $$ && set -- $stat && our_session=$4
		# Some sandboxes make this file up, or keep it for seconds.
		true &
		! read -r _ _ _ _ newest </proc/loadavg || [ "$newest" -lt $! ] || [ "$newest" -gt $(($! + 100)) ] || tells_newest=1
	else
		this_boot=$(sysctl -n kern.bootsessionuuid)
	fi
	this_boot=${this_boot:-unknown}
}

# clock sets $now to hundredths of a second since some moment of this boot.
clock() {
	if [ -n "$linux" ]; then
		read -r now _ </proc/uptime
		now=$((${now%.*} * 100 + 1${now#*.} - 100))
	else
		now=$(date +%s)00
	fi
}

# job chooses the job that the other functions act on.
job() { id=$1 d=$root/jobs/$1 record=$root/records/$1 mark=''; }

# note adds a line to the job's record. Appends are atomic, so their order settles every race.
note() { printf '%s\n' "$*" >>"$record"; }

# load reads the record. Its first line, a start or a stop, is the one that won.
# If the record has been deleted it fails, and keeps the mark by which the job's processes are found.
load() {
	first='' its_boot='' container='' kept='' plain='' started='' stopped='' ended='' over='' session=''
	[ -s "$record" ] || return
	while read -r key value rest; do
		case $first:$key in
		:start) first=start mark=$value its_boot=${rest##* } ;;
		:stop) first=stop over=1 ;;
		start:container) container=$value ;;
		start:cwd) kept=1 ;;
		start:plain) plain=1 ;;
		start:started) started=1 ;;
		start:stop) [ -n "$ended" ] || stopped=1 ;;
		start:ended) ended=1 ;;
		start:exit) over=1 ;;
		esac
	done <"$record"
	[ "$its_boot" != "$this_boot" ] || [ ! -s "$d/session" ] || read -r session <"$d/session"
	[ -n "$first" ]
}

report() {
	while read -r line; do say record "$line"; done <"$record"
}

# finish declares that no process of the job is left.
finish() {
	clock
	note exit "$now"
	true >"$d/lease"
}

# hold waits until nobody has the named pipe $1 open for writing. Call it in a subshell.
hold() {
	[ -p "$1" ] || return 0
	# shellcheck disable=SC2094 # opened for writing first, so that opening it for reading cannot block
	command exec 5<>"$1" 6<"$1" 5>&- || { [ ! -p "$1" ]; return; }
	read -r _ <&6
	return 0
}

# outlives succeeds if the supervisor is still there after $1 seconds, and fails as soon as it is gone.
outlives() {
	sleep "$1" &
	timer=$!
	(hold "$d/alive" && kill -9 $timer) &
	holder=$!
	wait $timer
	[ $? != 137 ] || return 1
	kill -9 $holder
	return 0
}

# settle ends a job whose supervisor is gone without a word.
settle() {
	load && [ -z "$over" ] || return 0
	note vanished
	[ -z "$container" ] || end_container
	sweep
	while evict '[129]'; do sweep; done
	sleep 0.05 # for the last output to reach the log
	rm -rf "$d/registry" "$d/peers" "$d"/exec-*
	[ ! -e "$d/ledger" ] || with_ledger release
	finish
}

# with_ledger runs a function of the job's copy of ledger.sh.
# shellcheck source=/dev/null
with_ledger() (. "$d/ledger" && "$@")

# take_block makes $lease the owner of $block. It is one write of a fixed width, so that no reader finds the file empty.
take_block() { printf '%-20s\n' "$lease" 1<>"$root/blocks/$block"; }

# claim takes blocks $2… for lease $1.
claim() {
	lease=$1
	shift
	for block; do
		[ -s "$root/blocks/$block" ] && read -r owner <"$root/blocks/$block" || continue
		[ "$owner" -le "$lease" ] || { say lost "lease $owner has block $block"; return; }
	done
	vacant "$lease" "$@" || { say busy "$why"; return; }
	for block; do take_block 2>&1 || return; done
	# A start announces itself before it reads the blocks, so one of us sees the other.
	vacant "$lease" "$@" || say busy "$why"
}

# holds succeeds if lease $1 still has blocks $2…. An older lease's late claim may have written over this one's,
# since a claim reads and writes in two steps. Such a block is taken back, so check afterwards that it is vacant.
holds() {
	lease=$1
	shift
	for block; do
		why="block $block was never claimed"
		[ -s "$root/blocks/$block" ] && read -r owner <"$root/blocks/$block" || return
		why="lease $owner has block $block"
		[ "$owner" -le "$lease" ] || return
		[ "$owner" = "$lease" ] || take_block || return
	done
}

# vacant succeeds if no lease but $1 has processes on blocks $2….
vacant() {
	lease=$1
	shift
	for file in "$root"/jobs/*/lease; do
		[ -s "$file" ] && read -r other blocks <"$file" && [ "$other" != "$lease" ] || continue
		for block; do
			case " $blocks " in *" $block "*) ;; *) continue ;; esac
			file=${file%/lease}
			why="job ${file##*/} of lease $other is still on block $block"
			(job "${file##*/}" && is_dead) || return
			break
		done
	done
	return 0
}

is_dead() {
	load && [ -z "$over" ] || return 0
	! outlives 0.2 || return
	sessions=$session
	search "$mark."
	[ -z "$procs" ] && ! container_runs && settle
}

list_live() {
	for file in "$root"/jobs/*/lease; do
		[ -s "$file" ] || continue
		file=${file%/lease}
		say job "${file##*/}"
	done
}

# list_finished fails at a job that has more to remove than its folder.
list_finished() {
	for id; do
		job "$id"
		if load && [ -n "$over" ]; then say job "$id"; fi
		[ -z "$kept" ] || return
	done
}

# has_mounts succeeds if something is mounted in the job's folder, where rm would empty it. It looks for
# the job's ID alone, which is spelled the same whatever links and escapes the rest of the path has.
has_mounts() {
	[ -n "$linux" ] || { mount | grep -qF "/$id/"; return; }
	while read -r _ _ _ _ point _; do
		case $point/ in */"$id"/*) return 0 ;; esac
	done </proc/self/mountinfo
	return 1
}

remove() {
	for id; do
		job "$id"
		load && [ -n "$over" ] || continue
		[ -z "$kept" ] || [ ! -e "$d" ] || tell_container rm -fv 2>&1 || return
		! has_mounts || continue
		rm -rf "$d" || { chmod -R u+rwX "$d"; rm -rf "$d" 2>&1; } || return
	done
	return 0
}

# prune drops what has gone unused for days. A job that is still running is never touched.
prune() {
	find "$root/archives" -type f -mtime +2 -exec rm -f {} +
	find "$root/records" -type f -mtime +13 | while read -r file; do
		job "${file##*/}"
		load && [ -n "$over" ] && remove "$id" && [ ! -e "$d" ] && rm -f "$record"
	done
	return 0
}

# list_lacking names which of the archives $2… job $1 needs and the host lacks, and renews the others.
list_lacking() {
	job "$1"
	shift
	[ ! -s "$record" ] || return 0
	# It is only a cache, so whoever needs the disk may have deleted it.
	[ -d "$root/archives" ] || mkdir -m 700 "$root/archives"
	for sum; do
		[ -s "$root/archives/$sum" ] && touch -c "$root/archives/$sum" || say lacks "$sum"
	done
}
