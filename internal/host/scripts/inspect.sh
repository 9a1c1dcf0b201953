# What a host has, and whose it is. Loaded only for an inspection, with probe.sh.

# read_owner sets $owner. Each line of the file names an owner, "|", and its heir, and counts only if that
# owner still had the host. So of several who append at once, the first wins.
read_owner() {
	owner=''
	[ -s "$root/owner" ] || return 0
	while read -r line; do
		case $line in "$owner|"*) owner=${line#"$owner|"} ;; esac
	done <"$root/owner"
}

name_owner() {
	read_owner
	say owner "$owner"
}

# pass_host gives the host to $2 if its owner is $1, which is empty for none. An heir numbers its own leases.
pass_host() {
	read_owner
	[ "$owner" = "$1" ] || return 0
	# shellcheck disable=SC2069 # complaints go to berthd, and the line to the file
	{ [ -z "$1" ] || rm -f "$root"/blocks/*; } 2>&1 && printf '%s|%s\n' "$1" "$2" 2>&1 >>"$root/owner"
}

disown_host() {
	read_owner
	[ "$owner" != "$1" ] || rm -f "$root"/blocks/* "$root/owner" 2>&1
}

# tell sends each line that the command $2… prints as the event $1, or as "$1-error" if it fails.
tell() {
	event=$1
	shift
	text=$("$@" 2>&1) || { event=$event-error text=${text:-"it failed with status $?"}; }
	printf '%s\n' "$text" | while IFS= read -r line; do say "$event" "$line"; done
}

quietly() { "$@" 2>/dev/null; }

inspect() {
	say os "$(uname -s)"
	say arch "$(uname -m)"
	say cpus "$(unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc || getconf _NPROCESSORS_ONLN || grep -c ^processor /proc/cpuinfo)"
	if [ -n "$linux" ]; then
		read -r _ kib _ </proc/meminfo
		say memory $((kib * 1024))
		say memory-limit "$(cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes)"
		say cpu-limit "$(cat /sys/fs/cgroup/cpu.max)"
	else
		say memory "$(sysctl -n hw.memsize)"
	fi
	say disk "$(df -Pk "$root" | tail -n 1)"
	tell addresses quietly list_addresses
	for tool in cat tail grep sed tr sleep mkdir mkfifo rm env tar gzip awk sha256sum find xargs git bash nvidia-container-runtime-hook nvidia-ctk; do
		has $tool || say lacks $tool
	done
	[ -n "$setsid$perl" ] || say lacks setsid
	has ssh || say lacks-for-peers ssh
	has sshd || has /usr/sbin/sshd || has /usr/local/sbin/sshd || say lacks-for-peers sshd
	rm -f "$root/mountable"
	has nvcc || [ -x /usr/local/cuda/bin/nvcc ] && say nvcc
	[ -d /dev/infiniband ] && say infiniband
	for minor in 8 9 10 11 12 13 14 15 16; do
		has python3.$minor && bounded python3.$minor -c 'import ensurepip, venv' && say python 3.$minor
	done
	if ! has nvidia-smi; then
		[ ! -e /dev/nvidiactl ] || say lacks nvidia-smi
		[ ! -e /dev/kfd ] || has amd-smi || say lacks amd-smi
	fi
	return 0
}

list_addresses() { PATH=$PATH:/sbin:/usr/sbin; ip -o addr || ifconfig -a || hostname -I; }
