# Runs as a rented container's entrypoint: brings up sshd for the key in BERTH_PUBLIC_KEY.
# shellcheck shell=sh
set -eu
dir=${BERTH_SSHD_DIR:-/etc/berth-sshd}
port=${BERTH_SSHD_PORT:-22}
quote() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
has() { command -v "$1" >/dev/null 2>&1; }
# An image that does not run as root can still start an sshd of its own.
mkdir -p "$dir" 2>/dev/null || dir=$(mktemp -d)
chmod 700 "$dir"

# An SSH session would not otherwise see the image's PATH, CUDA variables and so on.
for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
  case $name in
    BERTH_* | *PUBLIC_KEY | *API_KEY | JUPYTER_TOKEN | HOME | PWD | OLDPWD | SHLVL | USER | LOGNAME | SHELL | TERM | _) continue ;;
  esac
  eval "given=\${$name+x} value=\${$name-}"
  # shellcheck disable=SC2154 # set by the eval
  [ -z "$given" ] || printf 'export %s=%s\n' "$name" "$(quote "$value")"
done >"$dir/env"
cat >"$dir/session" <<END
. $(quote "$dir/env")
command=\${SSH_ORIGINAL_COMMAND-}
unset SSH_ORIGINAL_COMMAND
[ -n "\$command" ] || exec "\${SHELL:-/bin/sh}"
exec /bin/sh -c "\$command"
END

# With the libraries of an image, such as conda's OpenSSL, sshd and its installer refuse to run.
unset LD_LIBRARY_PATH LD_PRELOAD
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
install_sshd() {
  if has apt-get; then
    apt-get update || true
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends openssh-server
  elif has dnf; then dnf install -y openssh-server
  elif has microdnf; then microdnf install -y openssh-server
  elif has yum; then yum install -y openssh-server
  elif has apk; then apk add --no-cache openssh-server openssh-keygen
  elif has zypper; then zypper --non-interactive install openssh-server
  elif has pacman; then pacman -Sy --noconfirm openssh
  else
    echo "berth: this image has neither sshd nor a package manager to install it with" >&2
    exit 1
  fi
}
for try in 1 2 3; do
  has sshd || install_sshd || sleep $((try * 5))
done
has sshd || { echo "berth: could not install sshd; the image must run as root or come with it" >&2; exit 1; }

mkdir -p /run/sshd /var/empty 2>/dev/null || true
# sshd turns away a locked account, even with a key.
if [ "$dir" = /etc/berth-sshd ]; then sed -i 's/^root:!/root:*/' /etc/shadow 2>/dev/null || true; fi
[ -f "$dir/host_key" ] || ssh-keygen -q -t ed25519 -N '' -f "$dir/host_key"
printf '%s\n' "$BERTH_PUBLIC_KEY" >"$dir/authorized_keys"
cat >"$dir/config" <<END
ListenAddress ${BERTH_SSHD_ADDRESS:-0.0.0.0}:$port
HostKey "$dir/host_key"
AuthorizedKeysFile "$dir/authorized_keys"
ForceCommand /bin/sh $(quote "$dir/session")
PermitRootLogin prohibit-password
PasswordAuthentication no
ChallengeResponseAuthentication no
StrictModes no
PidFile none
MaxSessions 100
END

# The shell stays as process 1, where its wait also reaps the orphans of jobs.
"$(command -v sshd)" -D -e -f "$dir/config" &
sshd=$!
trap 'kill "$sshd"' TERM INT
wait "$sshd"
