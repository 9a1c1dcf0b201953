# Looks at, mounts and unmounts a volume's disk. It runs as root, in a shell of its own.
# berthd sets $serial, the disk's, $dir, where it is mounted, and $patience, the seconds that it may take to show.

fail() {
	echo "$*"
	exit 1
}

# begin lets one script at a time at the disk, and has it finish even if the connection drops.
begin() {
	PATH=$PATH:/usr/sbin:/sbin
	trap '' HUP PIPE
	exec 9>"$dir.lock" && flock 9 || fail "$dir.lock could not be locked"
}

# find_device sets $device, which is empty if the disk is absent. Device names change, so only the serial number counts.
find_device() {
	disks=$(lsblk -dnpo NAME,SERIAL) || fail "lsblk could not list the disks"
	device=$(echo "$disks" | awk -v serial="$serial" '$2 == serial { print $1 }')
}

await_device() {
	find_device
	while [ -z "$device" ] && [ "$patience" -gt 0 ]; do
		sleep 1
		patience=$((patience - 1))
		find_device
	done
	[ -n "$device" ] || fail "no disk has the serial number $serial"
	[ -b "$device" ] || fail "$device is not one block device"
}

# has_signature fails only if blkid knows of nothing on the disk: no file system, partition table, RAID or encryption.
has_signature() {
	blkid -p "$device" >/dev/null
	[ $? != 2 ]
}

# sample sets $kind to what the MiB at offset $1 holds: zeros, noise or data.
sample() {
	dd if="$device" of="$dir.sample" bs=1M skip="$1" count=1 iflag=fullblock status=none &&
		[ "$(wc -c <"$dir.sample")" = 1048576 ] || fail "$device could not be read"
	if [ "$(tr -d '\000' <"$dir.sample" | wc -c)" = 0 ]; then
		kind=zeros
	elif [ "$(gzip -1 <"$dir.sample" | wc -c)" -gt 1048576 ]; then
		kind=noise
	else
		kind=data
	fi
	rm -f "$dir.sample"
}

# inspect_disk prints "blank" or "used". A new disk reads as zeros throughout, or if it is encrypted as noise throughout.
inspect_disk() {
	await_device
	verdict=blank
	! has_signature || verdict=used
	bytes=$(blockdev --getsize64 "$device") || fail "$device has no size"
	for step in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; do
		sample $(((bytes / 1048576 - 1) * step / 16))
		[ "$step" != 0 ] || first_kind=$kind
		[ "$kind" != data ] && [ "$kind" = "$first_kind" ] || verdict=used
	done
	echo "$verdict"
}

# mount_disk formats the disk only if $1 says that it was seen to be blank, and it still has no signature.
mount_disk() {
	await_device
	mounted=$(findmnt -no SOURCE --mountpoint "$dir")
	if [ "$mounted" != "$device" ]; then
		[ -z "$mounted" ] || umount "$dir" || fail "$dir still has $mounted mounted"
		if ! has_signature; then
			[ -n "$1" ] || fail "it has no file system, and Berth formats only a disk that it made and that holds nothing"
			mkfs.ext4 -q -m 0 -E nodiscard "$device" </dev/null || fail "it could not be formatted"
		fi
		mkdir -p "$dir" && mount "$device" "$dir" || fail "it was left as it is"
	fi
	if [ -n "$1" ]; then
		# Any user of a container may write to a new disk, and tools that want an empty folder find one.
		[ ! -d "$dir/lost+found" ] || rmdir "$dir/lost+found"
		chmod 777 "$dir" && sync -f "$dir"
	fi
}

# mount_points prints where any process, in any container, has the disk mounted.
mount_points() {
	cat /proc/[0-9]*/mountinfo 2>/dev/null | awk -v device="$device" '$(NF - 1) == device { print $5 }' | sort -u
}

# unmount_disk succeeds only once nothing can write to the disk any more.
unmount_disk() {
	find_device
	if [ -n "$device" ] && mount_points | grep -qv "/volumes/$serial\$"; then
		fail "it is still mounted in a container, or by someone else"
	fi
	if findmnt --mountpoint "$dir" >/dev/null; then
		umount "$dir" || fail "it could not be unmounted"
	fi
	# Removing the folder also ends the copies of the mount that other namespaces have.
	[ ! -d "$dir" ] || rmdir "$dir" || :
	[ -z "$device" ] || [ -z "$(mount_points)" ] || fail "it is still mounted in another namespace"
}
