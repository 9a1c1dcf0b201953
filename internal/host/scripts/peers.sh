# SSH between the nodes of a gang, which mpirun needs. Each job has an sshd of its own, inside the job, so
# what a peer starts has the job's GPUs and ends with it. This file is also loaded inside containers.

# prepare_peers fills the folder $peers_dir. A job that cannot have SSH runs all the same, as most need none.
prepare_peers() (
	[ -z "$may_install" ] || has_both || install_openssh >/dev/null 2>&1
	has_both || [ -z "$needs_peers" ] || echo 'berth: the nodes cannot reach each other with ssh or mpirun, since this one lacks ssh or sshd.' >&2

	umask 077
	mkdir -p "$peers_dir/bin" && cd "$peers_dir" && write_keys || exit
	sshd=$(find_sshd)
	printf '%s\n' "$sshd" >sshd-path
	for tool in ssh scp; do
		real=$(command -v $tool) || continue
		ln -s "$real" "real-$tool" && printf '%s\n' "$wrapper" >"bin/$tool" && chmod +x "bin/$tool" || exit
	done
	# ssh and sshd both read "%" as the start of a token.
	quoted=$(printf %s "$peers_dir" | sed 's/[\\"]/\\&/g') && escaped=$(printf %s "$quoted" | sed 's/%/%%/g') || exit
	printf '%s\n' "IdentityFile \"$escaped/key\"" "UserKnownHostsFile \"$escaped/known_hosts\"" >>ssh_config
	printf '%s\n' "HostKey \"$quoted/host_key\"" "AuthorizedKeysFile \"$escaped/authorized_keys\"" "AllowUsers $(id -un)" >>sshd_config
	printf '%s\n' "$quoted" >quoted-path
	[ "$(id -u)" = 0 ] && [ -n "$sshd" ] || exit 0
	(umask 022 && mkdir -p /run/sshd) 2>/dev/null
	# Without PAM, sshd turns away an account that has no password, even with a key.
	! grep -qs '^root:!' /etc/shadow || echo 'UsePAM yes' >>sshd_config
)

find_sshd() { command -v sshd || command -v /usr/sbin/sshd || command -v /usr/local/sbin/sshd; }

has_both() { command -v ssh >/dev/null && find_sshd >/dev/null; }

install_openssh() {
	if command -v apt-get; then
		apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends openssh-client openssh-server
	elif command -v apk; then
		apk add --no-cache openssh
	else
		"$(command -v dnf || command -v microdnf || command -v yum)" install -y openssh-clients openssh-server
	fi
}

# serve_peers runs sshd for the folder $1. Peers join the job whose first process is $2.
# If $3 is not empty, it says when it cannot.
serve_peers() {
	read -r sshd <"$1/sshd-path" && read -r quoted <"$1/quoted-path" && [ -n "$sshd" ] || return
	# With that HOME no login file runs. An image's libraries, such as conda's OpenSSL, may not suit sshd.
	unset LD_LIBRARY_PATH LD_PRELOAD
	"$sshd" -D -f "$1/sshd_config" -E "$1/log" -o "SetEnv \"HOME=$quoted\" BERTH_LEADER=$2 BERTH_MARK=$BERTH_MARK" >/dev/null 2>&1
	[ $? != 255 ] || [ -z "$3" ] || echo "berth: other nodes cannot reach this one, since its sshd failed: $(tr '\r\n' '  ' <"$1/log")" >&2
}

# join_job runs what a peer has asked for.
join_job() {
	shell=''
	find_shell
	set -- "$shell" "$SSH_ORIGINAL_COMMAND"
	inherit "$BERTH_LEADER"
	unset SSH_CLIENT SSH_ORIGINAL_COMMAND BERTH_LEADER
	cd "$BERTH_WORKING_DIR" || exit
	case $2 in
	'') set -- "$1" ;;
	sftp-server) PATH=$PATH:/usr/lib/openssh:/usr/libexec/openssh:/usr/lib/ssh:/usr/libexec && set -- sftp-server ;;
	*) case $1 in */bash) set -- "$1" --norc -c "$2" ;; *) set -- "$1" -c "$2" ;; esac ;;
	esac
	# sshd was started with "&", and so passes on an ignored SIGINT.
	! env --default-signal true 2>/dev/null || set -- env --default-signal "$@"
	exec "$@"
}
