# A container's process 1, loaded after background.sh. Its end kills every other process, so after a stop it waits for them.

exec 3>&2 2>/dev/null
trap : INT TERM HUP
(exec "$@" 2>&3 3>&-)
code=$? told=''
while [ -e /.berth/share/stop ]; do
	set -- /proc/[0-9]*
	[ $# -gt 1 ] || break
	# Those who joined with `berth attach` have no parent in here, and would ignore the other signals.
	for process; do
		read -r stat <"$process/stat" || continue
		case ${stat##*) } in ?' 0 '*) [ "$process" = /proc/1 ] || kill -s HUP "${process#/proc/}" ;; esac
	done
	term_in_container late
	sleep 0.1 || sleep 1
done
exit $code
