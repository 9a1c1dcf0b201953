# Jobs with an image: the host's side.

run_container() {
	prepare_container && [ ! -e "$d/share/stop" ] || return
	container=berth-$id-${mark%"${mark#??????}"}
	# A container that the record does not name could never be stopped.
	note container "$container" || fail "cannot write $record: is the disk full?" || return
	if create_container -i --entrypoint /bin/sh -- "$image" -s; then
		start_container || start_without_shell
	fi
	load
	if [ -n "$started" ]; then
		if code=$(docker wait "$container"); then
			[ "$code" = 0 ] || [ "$(ask_docker .State.OOMKilled)" != true ] || note oom
			note ended "$code"
		else
			note vanished
		fi
	fi
	end_container
}

# end_container leaves one whose files are wanted, stopped, and takes the results out of the folder that it could write to.
end_container() {
	load
	results=$d/results/results.json
	if [ -f "$results" ] && [ ! -L "$results" ] && [ ! -r "$results" ]; then
		stop_container
		docker cp "$container:/.berth/results/results.json" "$d/results.json"
	fi
	if [ -n "$kept" ] && [ -n "$started" ]; then stop_container; else remove_container; fi
	[ ! -s "$results" ] || [ ! -r "$results" ] || mv -f "$results" "$d/results.json"
}

prepare_container() {
	command -v docker || fail 'the host has no Docker' || return
	write_share && pull && fetch_files || return
	enter start
	mkdir -m 777 "$d/results" 2>"$d/errors" || fail "cannot write to $d" || return
	printf '%s\n' "$init" >"$d/share/init"
	printf '%s\n' "$early_stop" >"$d/share/early-stop"
	prepare_gpus
	if [ -n "$own_command" ]; then
		word="'{{join (split . \"'\") \"'\\\\''\"}}' "
		program=$(query_docker image inspect -f "{{range .Config.Entrypoint}}$word{{end}}{{range .Config.Cmd}}$word{{end}}" -- "$image")
		[ -n "$program" ] || fail "there are no commands, and $image has none of its own" || return
	fi
	# The state folder keeps other users out; this lets the container's user in.
	chmod a+rX "$d/share" "$d/share"/*
	if [ -d "$d/share/files" ]; then
		case ${user:-$(query_docker image inspect -f '{{.Config.User}}' -- "$image")} in
		'' | 0 | 0:* | root | root:*) ;;
		*) chmod -R a+rX "$d/share/files" ;;
		esac
	fi
	bridge=''
	[ -n "$host_network" ] || ! query_docker network inspect bridge || { bridge=1; note bridge; }
	[ -z "$confined" ] || [ -n "$host_network$bridge" ] ||
		{ true >"$d/errors"; fail "Docker has no bridge, and the fleet keeps jobs off the host's network"; }
}

# query_docker asks what a start needs to know. A stop kills it, so that a daemon which hangs does not hold the job.
query_docker() {
	[ ! -e "$d/share/stop" ] || return
	(
		exec 3>&- 7>&- 8>&-
		set -- docker "$@"
		eval "$launcher"
		exec "$@"
	)
}

# pull fetches an image that the host lacks, or whose tag is expected to move.
pull() {
	present=''
	! query_docker image inspect -f . -- "$image" || present=1
	[ -z "$present" ] || [ -n "$moving_tag" ] || return 0
	enter pull
	[ -n "$present" ] || printf '%s\n' "$image" >"$d/pulling" # a prefetch of another image gives way
	set -- docker
	[ -z "$registry" ] || { sign_in "$d/registry"; set -- docker --config "$d/registry" ${daemon:+-H "$daemon"}; }
	step "$@" pull -- "$image"
	set -- $?
	rm -rf "$d/registry" "$d/pulling"
	[ "$1" != 0 ] || return 0
	[ -n "$present" ] && [ ! -e "$d/share/stop" ] || fail "cannot pull $image" || return
	echo "Using the copy of $image that is on the host." >&3
}

# sign_in writes the login $registry into the new configuration folder $1. That would lose the user's choice of daemon, so it sets $daemon.
sign_in() {
	(umask 077 && mkdir "$1" && printf '%s' "$registry" >"$1/config.json")
	daemon=${DOCKER_HOST:-$(docker context inspect -f '{{.Endpoints.docker.Host}}')}
}

# create_container is not a step: killing the client would leave the daemon to make a container later.
create_container() {
	[ ! -e "$d/share/stop" ] || return
	if [ -n "$bridge" ]; then
		for number in $ports ${any_port:+$port}; do set -- -p "127.0.0.1::$number" "$@"; done
	else
		set -- --network host "$@"
	fi
	[ ! -d /dev/infiniband ] || set -- --device /dev/infiniband --ulimit memlock=-1:-1 --cap-add IPC_LOCK "$@"
	for device in $devices; do set -- --device "$device" --group-add "$(stat -c %g "$device" || echo 0)" "$@"; done
	for device in $gpu_nodes; do set -- --device "$device" "$@"; done
	[ -z "$capabilities" ] || set -- -e "NVIDIA_DRIVER_CAPABILITIES=$capabilities" "$@"
	set -- --name "$container" --label "run.berth.job=$id" --log-driver none -v "$d/share:/.berth/share:ro,z" \
		-v "$d/results:/.berth/results:z" "$@"
	(exec 2>"$d/errors" 3>&- 7>&- 8>&-; with_options "$@") || fail 'cannot create the container'
}

# start_container gives the container's shell the job over its input, which Docker keeps no copy of.
# The job writes to stderr alone, so that its output stays in order. Stdout ends with one line, the verdict.
start_container() {
	mkfifo "$d/verdict" 2>"$d/errors" || { fail "cannot write to $d"; return 0; }
	(
		exec 7>&- 8>&- 2>&3 3>&- >"$d/verdict"
		printf '%s\n' "{ $inside" "port=$port bridge=$bridge git_commit=$git_commit; set -- $program; enter_container \"\$@\"; exit; }" 2>/dev/null |
			docker start -ai "$container"
	) &
	client=$!
	while read -r verdict why; do
		case $verdict in
		destination) printf '%s\n' "$why" >>"$d/destinations" ;;
		admit) answer_container ;;
		cwd) [ -z "$keeps_files" ] || note cwd "$why" ;;
		placed) with_ledger unlock ;;
		*) break ;;
		esac </dev/null
	done <"$d/verdict"
	[ "$verdict" != ready ] || announce_container
	wait $client
	case $verdict in
	ready) ;;
	error) true >"$d/errors"; fail "$why"; return 0 ;;
	*) return 1 ;;
	esac
}

# answer_container tells the container why its files may not go into its volumes, or by an empty line that they may.
answer_container() {
	why=$(with_ledger admit_to_volumes 2>&1) && why='' || why=${why:-stopped}
	(umask 022 && printf '%s\n' "$why" >"$d/share/answer") || docker kill "$container"
}

announce_container() {
	if [ -n "$bridge" ]; then
		docker port "$container" | while read -r number _ address; do note port "${number%/*}" "$address"; done
	fi
	began
	exec 7>&-
}

# start_without_shell makes the container again if what it lacked was /bin/sh.
# shellcheck disable=SC2120 # it sets its own arguments
start_without_shell() {
	ask_docker .State.Error >"$d/errors"
	grep -q '"/bin/sh"' "$d/errors" || fail 'cannot start the container' || return
	true >"$d/errors"
	[ -z "$needs_shell" ] || fail "$image has no /bin/sh, which $needs_shell" || return
	remove_container
	note plain
	eval "set -- $program"
	entrypoint=$1
	shift
	with_variables ${any_port:+-e "BERTH_PORT=$port"} --entrypoint "$entrypoint" -- "$image" "$@" || return
	[ -z "$keeps_files" ] || note cwd "/$(ask_docker .Config.WorkingDir)"
	(exec 7>&- 8>&- >&3 2>&3 3>&-; exec docker start -a "$container") &
	client=$!
	while [ "$(ask_docker .State.Status)" = created ] && kill -0 $client; do sleep 0.05; done
	if [ "$(ask_docker .State.Status)" = created ]; then
		ask_docker .State.Error >"$d/errors"
		fail 'cannot start the container'
	else
		announce_container
	fi
	wait $client
}

ask_docker() { docker container inspect -f "{{$1}}" "$container"; }

container_runs() { [ -n "$container" ] && [ "$(ask_docker .State.Running)" = true ]; }

# tell_container runs the docker command $1… on the container, and succeeds also if there is none.
tell_container() {
	docker "$@" "$container" >/dev/null && return
	left=$(docker ps -aq --filter "name=$container") && [ -z "$left" ]
}

# insist waits out a daemon that is down, since its containers may not be.
insist() {
	until tell_container "$@"; do
		[ "$its_boot" = "$this_boot" ] || return 0
		sleep 1
	done
}

remove_container() { insist rm -fv; }

stop_container() { insist stop -t 0; }

# signal_container reaches every process: in there, -1 means all but process 1 and the sender.
signal_container() {
	if [ "$1" = KILL ] || [ -n "$plain" ]; then
		docker kill -s "$1" "$container"
	else
		docker exec -u 0 "$container" /bin/sh -c "kill -s $1 -1"
		[ "$1" != INT ] || [ ! -e "$d/share/early-stop" ] || docker exec "$container" /bin/sh /.berth/share/early-stop
	fi
}
