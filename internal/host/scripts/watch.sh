# Following a job. This shell goes back to reading its input, so it notices when berthd is gone.

# watch follows job $1, and at its end sends the first $2 bytes of its results.
watch() {
	job "$1"
	(await "$2") &
	waiter=$!
}

await() {
	load || { say unknown; return; }
	if [ -z "$over" ]; then
		hold "$d/starting" || { say broken; return; }
		report
		say progress
		hold "$d/alive" || { say broken; return; }
		settle
	fi
	report
	[ ! -s "$d/results.json" ] || send_results "$1"
	say end
}

# send_results follows no link, which a container could have pointed at a file of the host.
send_results() {
	[ -f "$d/results.json" ] && [ ! -L "$d/results.json" ] || return
	od -An -v -tx1 -N "$1" "$d/results.json" | while read -r line; do say results "$line"; done
}

# follow streams the log from byte $1, counted from 1.
follow() {
	tail -c "+$1" -f "$d/log" &
	follower=$!
}

# tell_phases is asked while a start takes long.
tell_phases() {
	while read -r line; do say early "$line"; done <"$record"
	say phases
}

# check_watch notices if something on the host has killed the watch's processes.
check_watch() {
	jobs >/dev/null
	for pid in $waiter $follower; do kill -0 "$pid" || say broken; done
}

unwatch() {
	[ -z "$follower" ] || kill -9 "$follower"
	# shellcheck disable=SC2086 # either may be empty
	wait $waiter $follower
	waiter='' follower=''
}

read_log() { [ ! -s "$d/log" ] || tail -c "+$1" "$d/log" || [ ! -e "$d/log" ]; }
