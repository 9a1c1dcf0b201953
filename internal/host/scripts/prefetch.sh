# Pulling an image ahead of its job. Loaded after probe.sh, in a subshell that ends with the pull.

# prefetch says what became of $image: "present", "busy", "full" or "pulled". It fails with Docker's words.
prefetch() {
	had=$(image_id)
	[ -z "$had" ] || [ -n "$moving_tag" ] || { say outcome present; return; }
	! job_pulls && take_turn || { say outcome busy; return; }
	puller=''
	trap 'kill -9 $puller; rm -rf "$root/prefetch" "$root/prefetch.lock"' EXIT
	trap exit HUP PIPE TERM
	store=$(bounded docker info -f '{{.DockerRootDir}}' 2>&1) || { echo "$store"; return 1; }
	has_room || { say outcome full; return; }
	rm -rf "$root/prefetch" && (umask 077 && mkdir "$root/prefetch") 2>&1 || return
	set -- docker
	[ -z "$registry" ] || { sign_in "$root/prefetch/registry"; set -- docker --config "$root/prefetch/registry" ${daemon:+-H "$daemon"}; }
	"$@" pull -q -- "$image" </dev/null >/dev/null 2>"$root/prefetch/errors" &
	puller=$!
	# Docker gives a pull up when its last client has gone. Saying something shows whether berthd is still there.
	while say outcome pulling; sleep 0.25; kill -0 $puller; do
		has_room || { say outcome full; return; }
		! job_pulls "$image" || { say outcome busy; return; }
	done
	wait $puller
	set -- $?
	puller=''
	[ "$1" = 0 ] || { tail -n 1 "$root/prefetch/errors"; return 1; }
	if [ "$(image_id)" = "$had" ]; then say outcome present; else say outcome pulled; fi
}

image_id() { bounded docker image inspect -f '{{.Id}}' -- "$image"; }

# job_pulls succeeds if a job waits for an image, other than $1.
job_pulls() {
	for file in "$root"/jobs/*/pulling; do
		[ -s "$file" ] && [ -s "${file%/*}/lease" ] && read -r wanted <"$file" && [ "$wanted" != "$1" ] && return
	done
	return 1
}

# take_turn keeps several berthd processes to one pull. It takes over from a shell that has died.
take_turn() {
	ln -s "$$ $this_boot" "$root/prefetch.lock" && return
	holder=$(readlink "$root/prefetch.lock")
	[ "${holder#* }" != "$this_boot" ] || ! kill -0 "${holder%% *}" || return
	rm -f "$root/prefetch.lock" && ln -s "$$ $this_boot" "$root/prefetch.lock"
}

# has_room succeeds while Docker's disks have $reserve KiB free, or a tenth of their size if that is less.
# Newer daemons keep their images with containerd. A disk that cannot be measured has no room.
has_room() {
	set -- "$store"
	[ ! -d /var/lib/containerd ] || set -- "$@" /var/lib/containerd
	for folder; do
		# shellcheck disable=SC2046 # split into its size and its free room
		set -- $(bounded df -Pk "$folder" | sed -n 's/.* \([0-9][0-9]*\)  *[0-9][0-9]*  *\([0-9][0-9]*\)  *[0-9]*% .*/\1 \2/p')
		[ $# = 2 ] && { [ "$2" -ge "$reserve" ] || [ "$2" -ge $(($1 / 10)) ]; } || return
	done
}
