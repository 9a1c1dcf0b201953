# Following a job. This shell goes back to reading its input, so it notices when berthd is gone.

watch() {
	job "$1"
	(await) &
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
	say end
}

# follow streams the log from byte $1, counted from 1.
follow() {
	tail -c "+$1" -f "$d/log" &
	follower=$!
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
