# Reading a job's working folder, on the host or inside its running container. Every path starts with "./".

# GNU tar would otherwise read a backslash in a name as an escape, and macOS's would add files of its own.
export LC_ALL=C TZ=UTC0 TAR_OPTIONS='--no-unquote --blocking-factor=128' COPYFILE_DISABLE=1
status=0

# find_paths prints what is at each path. The link nearest the working folder hides all that is beyond it.
find_paths() {
	for name; do
		found=absent
		if [ -e "$name" ] || [ -L "$name" ]; then found=present; fi
		while name=${name%/*}; [ "$name" != . ]; do
			[ ! -L "$name" ] || found=behind-link
		done
		echo $found
	done
}

# pack prints a tar of the paths, and leaves a failure in $status.
pack() { tar -cf - "$@" || status=$?; }

# list prints the mode, size, time of writing, time of any change and path of all that is at and under $1.
list() {
	if stat -c %s . >/dev/null 2>&1; then
		find "$1" -exec stat -c '%f|%s|%y|%z|%n//' {} +
	else
		find "$1" -exec stat -t '%Y-%m-%d %H:%M:%S' -f '%Xp|%z|%Sm|%Fc|%N//' {} +
	fi
}
