# Keeping account of what jobs put outside their own folders; docs/hosts.md has the rules. A job that
# needs this file keeps a copy, so that whoever sees the job end can take its files away.
#
# Lists have a path on each line, with \001 for a line break in a name and \002 between fields.
# A state is two words: "dir -", "link SUM", "other -", or a file's SHA-256 and an empty one. These flags say how a path is treated:
#   h  it is in the home, and goes after its last user     w  it is in the working folder
#   r  it belongs to a repo                                f  that repo's folder is already Berth's

# Hosts that share a home share its files, and so the ledger too.
ledger=$HOME/.berth/placed scratch=$d/placing
export LC_ALL=C

encode() { tr '\n\000' '\001\n'; }
decode() { tr '\001\n' '\n\000'; }

# states prints "STATE PATH" for those of the listed paths that exist. Ordinary files are summed in bulk.
# shellcheck disable=SC2016 # expanded by the shell that xargs starts
states() {
	decode | xargs -0 sh -c '
		for path; do
			[ -e "$path" ] || [ -L "$path" ] || continue
			name=$path
			case $path in *"$0"*) name=$(printf %s "$path" | tr "\n" "\001") ;; esac
			if [ -L "$path" ]; then state=$(readlink "$path" | sha256sum) && state="link ${state%% *}"
			elif [ -d "$path" ]; then state="dir -"
			elif [ ! -f "$path" ] || [ ! -r "$path" ]; then state="other -"
			# sha256sum would escape such a name.
			elif case $path in *[[:cntrl:]\\]*) ;; *) false ;; esac; then state=$(sha256sum <"$path") && state="${state%% *} "
			else printf "%s\n" "$path" >&4 && continue
			fi && printf "%s %s\n" "$state" "$name" || exit
		done' '
' 4>"$scratch/ordinary" && each ordinary sha256sum
}

# is_live succeeds unless job $1, of the machine $2 and its state folder $3, is known to have ended.
is_live() { [ "$2" != "$machine" ] || [ -s "$3/jobs/$1/lease" ]; }

# lock waits for the ledger. With "unless-stopped" as $1, a stop ends the wait.
lock() {
	machine=$(uname -n)
	(umask 077 && mkdir -p "$ledger/jobs") && mkdir -p "$scratch" || return
	failures=0
	until ln -s "$id $machine $root" "$ledger/lock" 2>/dev/null; do
		[ -z "$1" ] || [ ! -e "$d/share/stop" ] || return
		if ! holder=$(readlink "$ledger/lock"); then
			[ $((failures += 1)) -lt 20 ] || { echo "cannot write to $ledger: is the disk full?" >&2; return 1; }
			continue
		fi
		rest=${holder#* }
		[ "${holder%% *}" != "$id" ] || break
		# Another machine's death cannot be seen from here, so its turn is limited.
		if is_live "${holder%% *}" "${rest%% *}" "${rest#* }" &&
			{ [ "${rest%% *}" = "$machine" ] || [ -z "$(find "$ledger/lock" -mmin +10)" ]; }; then
			sleep 0.05
		elif [ "$(readlink "$ledger/lock")" = "$holder" ]; then
			rm -f "$ledger/lock"
		fi
	done
	true >>"$ledger/owned"
}

unlock() {
	case $(readlink "$ledger/lock") in "$id "*) rm -f "$ledger/lock" ;; esac
}

# consult runs the awk program $1 on the list $2. It is given the states of the listed paths as state[],
# what Berth has placed as owned[], and what other live jobs use as live[] and user[].
# shellcheck disable=SC2016 # the fields are awk's
consult() {
	program=$1 list=$2
	awk -F '\002' 'NF == 3 { if ($2 ~ /^\//) print $2; if (!seen[$3]++) print $3 }' "$list" | states >"$scratch/states" || return
	set --
	for file in "$ledger"/jobs/*; do
		[ -s "$file" ] && [ "${file##*/}" != "$id" ] && read -r other where folder <"$file" || continue
		! is_live "$other" "$where" "$folder" || set -- "$@" "$file"
	done
	SCRATCH=$scratch MACHINE=$machine awk -F '\002' '
		BEGIN { OFS = FS; DIR = "dir -"; out = ENVIRON["SCRATCH"] }
		part == "states" { match($0, /^[^ ]* [^ ]* /); state[substr($0, RLENGTH + 1)] = substr($0, 1, RLENGTH - 1); next }
		part == "owned" { owned[$2] = $1; next }
		part == "live" && FNR == 1 {
			split($0, header, " "); job = header[1] " on " header[2]
			if (header[2] != ENVIRON["MACHINE"]) job = job " (if that machine is gone for good, delete " FILENAME ")"
			next
		}
		part == "live" { live[$3] = $2; user[$3] = job; next }
		'"$program"'
		END { printf "" >(out "/owned"); for (path in owned) print owned[path], path >(out "/owned") }
	' part=states "$scratch/states" part=owned "$ledger/owned" part=live "$@" part=list "$list"
}

# store replaces the ledger's file $1 with its input, in one step.
store() { cat >"$ledger/new" && mv -f "$ledger/new" "$ledger/$1"; }

# each runs the command $2… on the paths of the list $1, if there are any.
each() {
	paths=$scratch/$1
	shift
	[ ! -s "$paths" ] || decode <"$paths" | xargs -0 "$@"
}

# survey adds to the plan that upload $1, or its part $5, is to be at the host's path $2. $3 is what to do
# if a repo's folder is not empty, or "merge" for files. $4 is "w" inside the working folder.
survey() {
	from=$d/share/files/$1/content$5 flags=$4
	[ -e "$from" ] || return 0
	resolve "$HOME" && home=$to && resolve "$2" || return
	case $2/ in "$HOME"/*) in_home=h ;; *) in_home='' ;; esac
	case $to/ in "${home%/}"/*) in_home=h ;; esac
	# A disk is mounted under the home, and keeps what it is given.
	case $2/ in "$root"/volumes/*) in_home='' ;; esac
	if [ "$3" != merge ] && [ -z "$5" ]; then
		survey_repo "$1" "$3" || return
		[ -e "$from" ] || return 0
	fi
	# shellcheck disable=SC2016 # the fields are awk's
	find "$from" -print0 | encode | FROM=$from TO=${to%/} awk -v flags="$flags$in_home" -v above="$in_home" '
		BEGIN {
			OFS = "\002"; from = ENVIRON["FROM"]; to = ENVIRON["TO"]
			gsub(/\n/, "\001", from); gsub(/\n/, "\001", to)
			for (i = 2; i <= length(to); i++) if (substr(to, i, 1) == "/") print above, "", substr(to, 1, i - 1)
		}
		to != "" || $0 != from { print flags, $0, to substr($0, length(from) + 1) }' >>"$scratch/plan"
}

# survey_repo knows a folder as Berth's by a file in it, which goes wherever the folder goes.
survey_repo() {
	marked='' emptied='' flags=r$flags
	[ ! -f "$to/.berth-repo" ] || { read -r marked; read -r emptied; } <"$to/.berth-repo"
	true >"$d/share/files/$1/admitted"
	if [ -d "$to" ] && [ -n "$(ls -A "$to")" ]; then
		if [ "$marked" = "$origin" ] && { [ "$2" != skip ] || [ -n "$emptied" ]; }; then
			flags=f$flags
		elif [ "$2" = skip ]; then
			rm -rf "$from"
			return
		else
			echo "$to is not empty: choose another path, or set if_exists: skip" >&2
			return 1
		fi
	fi
	# Whoever asks to skip means to find the repo there again.
	[ "$2" != skip ] || in_home=''
	rm -f "$from/.berth-repo" && printf '%s\n' "$origin" >"$from/.berth-repo" && chmod a+r "$from/.berth-repo" || return
	[ ! -f "$from/.git/info/exclude" ] || [ "$1" != repo ] || echo /.berth-repo >>"$from/.git/info/exclude"
}

# admit_plan refuses the plan, or else records it, clears the way, and leaves in the uploads only what has to be copied.
# shellcheck disable=SC2016 # the fields are awk's
admit_plan() {
	[ -s "$scratch/plan" ] || return 0
	consult '
		function refuse(why) { if (++refused <= 5) complaint = complaint (refused > 1 ? "; " : "") why; barred[path] }
		function own() { fresh[path]; if (flags[path] !~ /r/ || flags[path] ~ /h/) owned[path] = want[path] }
		function keep() { printf "%s", sources[path] >(out "/unneeded") }
		{
			if (!($3 in want)) order[++count] = $3
			want[$3] = $2 == "" ? DIR : state[$2]
			flags[$3] = flags[$3] $1
			if ($2 != "") sources[$3] = sources[$3] $2 "\n"
		}
		END {
			for (i = 1; i <= count; i++) {
				parent = path = order[i]
				sub(/\/[^\/]*$/, "", parent)
				have = (parent in fresh) ? "" : state[path]
				print flags[path], want[path], path >(out "/used")
				if (parent in barred) barred[path]
				# Two clones of one commit differ in .git.
				else if ((path in live) && live[path] != want[path] && path !~ /\/\.git\//)
					refuse(path " is in use with other content by job " user[path])
				else if (have == "") own()
				else if (have == DIR && want[path] == DIR) continue
				else if (path in live) keep()
				else if (have != DIR && (flags[path] ~ /f/ || (path in owned) && owned[path] == have)) { print path >(out "/replaced"); own() }
				else if (have == want[path]) keep()
				else refuse(path " exists, and Berth did not put it there as it is")
			}
			if (refused > 5) complaint = complaint "; and " (refused - 5) " more"
			if (refused) { print complaint | "cat >&2"; exit 1 }
		}' "$scratch/plan" || return
	{ echo "$id $machine $root" && cat "$scratch/used"; } | store "jobs/$id" && store owned <"$scratch/owned" || return
	each replaced rm -f 2>/dev/null # what a container has written, only a container may be able to replace
	each unneeded rm -rf
}

# place_on_host places a direct job's uploads.
place_on_host() {
	lock unless-stopped || return
	each_upload survey_direct && admit_plan && each_upload place
	set -- $?
	unlock
	return "$1"
}

survey_direct() {
	resolve "$d" && own_folder=$to && resolve "$2" || return
	case $to/ in "$own_folder"/*) return 0 ;; esac
	case $2/ in "$work"/*) survey "$1" "$2" "$3" w ;; *) survey "$1" "$2" "$3" ;; esac
}

# admit_to_volumes reads where a container means to put each upload, and keeps the ledger until it has.
admit_to_volumes() {
	lock unless-stopped || return
	while read -r upload mode within inside_path; do
		[ "$within" = w ] || within=''
		covered=''
		each_volume survey_volume || return
	done <"$d/destinations"
	admit_plan
}

# survey_volume surveys as much of an upload as lands in the host's folder $2, which the container has at $1.
survey_volume() {
	[ -z "$covered" ] || return 0
	case $inside_path/ in "$1"/*)
		covered=1
		survey "$upload" "$2${inside_path#"$1"}" "$mode" "$within"
		return
		;;
	esac
	case $1 in "${inside_path%/}"/*) survey "$upload" "$2" "$mode" "$within" "${1#"${inside_path%/}"}" ;; esac
}

# release takes away what no other job uses, unless it has changed. One change keeps a whole repo.
# shellcheck disable=SC2016 # the fields are awk's
release() {
	[ -e "$ledger/jobs/$id" ] || { unlock; return; }
	lock || { rm -f "$ledger/jobs/$id"; return; }
	if consult '
		NF == 3 { order[++count] = $3; flags[$3] = $1; if ($1 ~ /r/ && ($3 in owned) && state[$3] != "" && state[$3] != owned[$3]) edited = 1 }
		END {
			for (i = count; i >= 1; i--) {
				path = order[i]; have = state[path]; inRepo = flags[path] ~ /r/
				if ((path in live) || !(path in owned)) continue
				if (flags[path] ~ /h/ && have == owned[path] && !(inRepo && edited))
					print path >(out (have == DIR ? "/folders" : inRepo && path ~ /\/\.berth-repo$/ ? "/markers" : "/files"))
				else if (inRepo || have != owned[path] && flags[path] !~ /w/) delete owned[path]
				else owned[path] = have
			}
		}' "$ledger/jobs/$id"; then
		each files rm -f
		each folders rmdir
		# A folder with outputs in it keeps its marker, so that the repo may come back.
		each markers sh -c 'if [ "$(ls -A "${0%/*}")" = .berth-repo ]; then rm -f "$0"; else echo emptied >>"$0"; fi'
		[ ! -s "$scratch/markers" ] || each folders rmdir
		# What is gone is forgotten.
		separator=$(printf '\002') line_break=$(printf '\001')
		while IFS= read -r line; do
			path=${line#*"$separator"}
			case $path in *"$line_break"*) ;; *) [ -e "$path" ] || [ -L "$path" ] || continue ;; esac
			printf '%s\n' "$line"
		done <"$scratch/owned" | store owned
	fi
	rm -f "$ledger/jobs/$id"
	unlock
}
