#!/usr/bin/env bash
# clean_root.sh FOLDER COMMAND [TIME_LIMIT]: runs a shell command as root in a minimal copy of this
# release of Debian or Ubuntu, beside a copy of FOLDER. The root is deleted afterwards.
set -euo pipefail

if ((EUID != 0)); then exec sudo "$0" "$@"; fi

# shellcheck disable=SC1091
release=$(source /etc/os-release && echo "$VERSION_CODENAME")

# shellcheck disable=SC2016
sources() {
  apt-get indextargets --format '$(ORIGIN) deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
    sed -nE 's/^(Debian|Ubuntu) deb /deb /p' | sort -u
}

if [[ -z $(sources) ]]; then apt-get update >&2; fi

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
chmod 755 "$scratch" # for apt, which downloads as a user of its own

# What is laid over the root: this machine's ways to reach its registries, and nothing else of it.
overlay=$scratch/overlay
mkdir -p "$overlay"/{etc/apt/apt.conf.d,root}
apt-config dump | sed -n '/^Acquire::https\?::Proxy/Ip' >"$overlay/etc/apt/apt.conf.d/90proxies"
for path in /etc/hosts /etc/apt/{mirrors,apt-mirrors.txt} /usr/local/share/ca-certificates; do
  if [[ -e $path ]]; then cp -RL --parents "$path" "$overlay"; fi
done
cp -R "$1" "$overlay/root/given"
{
  echo "export HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive"
  echo "export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
  export -p | sed -nE '/^declare -x ((https?|no)_proxy|HF_HUB_\w+|CI)=/Ip'
  echo "cd /root/given"
  echo "$2"
} >"$overlay/root/command"

# With namespaces of its own, no mount and no process outlives it, however it ends.
# shellcheck disable=SC2016
sources | TMPDIR=$scratch timeout --foreground --verbose --signal=KILL "${3:-0}" \
  unshare --mount --pid --fork --kill-child --mount-proc \
  mmdebstrap --mode=root --variant=apt --format=null --dpkgopt=force-unsafe-io \
  --customize-hook="sync-in '$overlay' /" \
  --customize-hook='env -i "$(command -v chroot)" "$1" /bin/bash -e /root/command' \
  "$release" /dev/null -
