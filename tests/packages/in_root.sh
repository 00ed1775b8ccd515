#!/usr/bin/env bash
# Installs and uses the .deb, then the wheel. It changes the system, so check.sh gives it a clean root.
set -Eeuo pipefail
trap 'echo "FAILED at line $LINENO of in_root.sh: $BASH_COMMAND" >&2; tail -n 20 log >&2' ERR

[[ $PWD == /root/given ]] || {
  echo "This would change the system. Use ./run package --check." >&2
  exit 2
}

apt_get() { apt-get -y --no-install-recommends "$@" >log 2>&1; }

check_deb() {
  apt_get install ./tokenpace_*.deb
  ./tour.sh /usr
  test -s /usr/share/bash-completion/completions/tokenpace.bash
  test -s /usr/share/zsh/vendor-completions/_tokenpace
  test -s /usr/share/fish/vendor_completions.d/tokenpace.fish
  apt_get purge --autoremove tokenpace
  test ! -e /usr/bin/tokenpace
}

check_wheel() {
  apt_get install pipx ca-certificates
  test -z "$(type -P cc c++ gcc g++ clang || true)"
  pipx install ./tokenpace-*.whl >log 2>&1
  local program home
  program=$(realpath ~/.local/bin/tokenpace)
  home=${program%/bin/tokenpace}
  test "$(head -c 4 "$program")" = $'\x7fELF'
  # Python has brought a libssl and a libsqlite3, which must not be the ones in use.
  ldd "$program" >log
  test -z "$(grep -vE "=> $home/|linux-vdso|ld-linux|lib(c|m|resolv|z|gcc_s|stdc\+\+)\.so" log || true)"
  grep -q 'Apache License' "$home"/lib/python*/site-packages/tokenpace-*.dist-info/licenses/Apache-2.0
  ./tour.sh "$home"
}

check_authorities() {
  local url status=0 tokenpace=~/.local/bin/tokenpace
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
    -keyout key.pem -out test.crt 2>log
  read -r url < <(exec $tokenpace sim --listen 127.0.0.1:0 --tls-cert test.crt --tls-key key.pem 2>sim.log)
  local sim=$! bench=("$tokenpace" bench "$url" --requests 1 --output-tokens 3)

  "${bench[@]}" >log 2>&1 || status=$?
  ((status != 0))
  grep -q certificate log

  cp test.crt /usr/local/share/ca-certificates/
  update-ca-certificates >log 2>&1
  "${bench[@]}" >log 2>&1

  # As Fedora has them.
  install -D /etc/ssl/certs/ca-certificates.crt /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
  rm -r /usr/lib/ssl /etc/ssl
  "${bench[@]}" >log 2>&1
  kill "$sim"
  echo "ok: the wheel trusts the system's authorities, and only those"
}

check_deb
check_wheel
check_authorities
