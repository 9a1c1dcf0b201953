# What a container with NVIDIA GPUs needs besides --gpus. Loaded only for such a job.

# prepare_nvidia sets $gpu_nodes to the device nodes of the GPUs $1, and sets $capabilities unless the job has.
# NVIDIA's hook grants the nodes behind Docker's back, so systemd takes them away at its next reload.
prepare_nvidia() {
	[ -e /dev/nvidia-uvm ] || step nvidia-modprobe -u -c=0 3>/dev/null
	set -- nvidia-smi -q -i "$1"
	! command -v timeout || set -- timeout -s KILL 20 "$@"
	step "$@" 3>"$d/nvidia"
	# shellcheck disable=SC2013 # each line is one word
	for node in ctl -uvm -uvm-tools -modeset $(sed -n 's/^ *Minor Number *: *\([0-9][0-9]*\) *$/\1/p' "$d/nvidia"); do
		[ ! -e "/dev/nvidia$node" ] || gpu_nodes="$gpu_nodes /dev/nvidia$node"
	done
	[ -z "$capabilities" ] || return 0
	capabilities=$(docker image inspect -f '{{range .Config.Env}}{{println .}}{{end}}' -- "$image" | sed -n 's/^NVIDIA_DRIVER_CAPABILITIES=//p')
	[ "$capabilities" = all ] || capabilities=compute,utility,graphics,video${capabilities:+,$capabilities}
}
