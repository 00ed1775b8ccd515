# shellcheck shell=bash
# Installs system packages and Python tools for ./run, which sets $root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tokenpace
needed_libraries="a C++20 compiler, CMake 3.25+, Ninja, Boost 1.81+ (with URL), OpenSSL 3, SQLite, libpq,\
 nghttp2, simdjson, fmt, toml++, CLI11, prometheus-cpp, xxHash, hiredis, utf8proc, libsndfile, libsamplerate, mpg123, libpng, wslay, protozero, zlib, pkg-config and Node 18+ with npm; for the tests, GoogleTest, RapidCheck, the openssl command and Python 3.11+"

say() { echo "==> $*" >&2; }

fail() {
  echo "error: $*" >&2
  exit 2
}

apt_packages() {
  # clang-tidy 22 leaves the system's headers out, which makes it three times as fast as 19.
  local boost='' tidy=19
  # shellcheck disable=SC1091
  case $(source /etc/os-release && echo "${VERSION_CODENAME:-} ${UBUNTU_CODENAME:-}") in
    *bookworm*) boost=1.81 tidy=22 ;;
    *noble* | *trixie*) boost=1.83 ;;
  esac
  case $1 in
    build)
      # ccache from the start: a build that gains it later compiles everything again.
      echo g++ ccache cmake ninja-build ca-certificates "libboost$boost-dev" "libboost-url$boost-dev" \
        libssl-dev libsqlite3-dev libsimdjson-dev libfmt-dev libcli11-dev \
        libnghttp2-dev libtomlplusplus-dev prometheus-cpp-dev libxxhash-dev zlib1g-dev pkgconf \
        libhiredis-dev libutf8proc-dev libsndfile1-dev libsamplerate0-dev libmpg123-dev libpng-dev \
        libwslay-dev libprotozero-dev libpq-dev
      # One from elsewhere is as good, and may not install beside Debian's.
      command -v npm >/dev/null || echo nodejs npm
      ;;
    test) echo libgtest-dev libgmock-dev librapidcheck-dev openssl ;;
    docs) echo zsh fish man-db procps systemd ;;
    package) echo dpkg-dev file ;;
    clean_root) echo mmdebstrap git ;;
    cluster) echo redis-server postgresql openmpi-bin iproute2 ;;
    relay) echo haproxy ;;
    agents) echo iproute2 util-linux ;;
    python) echo python3 python3-venv openssl ;;
    browser)
      # Ubuntu has Chromium only as a snap.
      if grep -qx ID=debian /etc/os-release; then echo chromium fonts-dejavu-core; fi
      ;;
    lint) echo clang-format-19 "clang-tidy-$tidy" ;;
    fuzz) echo clang-19 libclang-rt-19-dev llvm-19 ;;
  esac
}

brew_packages() {
  case $1 in
    build) echo ccache cmake ninja boost openssl@3 sqlite libpq simdjson fmt cli11 libnghttp2 tomlplusplus prometheus-cpp xxhash hiredis utf8proc libsndfile libsamplerate mpg123 libpng wslay protozero node pkgconf ;;
    test) echo googletest rapidcheck ;;
    docs) echo fish ;;
    cluster) echo redis postgresql open-mpi ;;
    python) echo python@3.12 ;;
    lint) echo llvm@19 ;;
  esac
}

install_with_apt() {
  local wanted installed missing=() group package as_root=()
  wanted=$(for group in "$@"; do apt_packages "$group"; done | tr ' ' '\n' | sort -u)
  # shellcheck disable=SC2086
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $wanted 2>/dev/null || true)
  for package in $wanted; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "Packages are missing. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with apt: ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120)
  local log
  log=$(mktemp)
  "${apt[@]}" update >"$log" 2>&1 || true
  # --no-remove: a Boost that the user builds other things with is theirs to give up.
  if ! "${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" >>"$log" 2>&1; then
    tail -n 15 "$log" >&2
    fail "apt could not add them, or only by removing others. To choose: sudo apt-get install ${missing[*]}"
  fi
  rm -f "$log"
}

install_with_brew() {
  local missing=() group package installed
  installed=$(brew list --formula -1)
  for group in "$@"; do
    for package in $(brew_packages "$group"); do
      grep -qxF "$package" <<<"$installed" || missing+=("$package")
    done
  done
  PATH=$(brew --prefix)/opt/llvm@19/bin:$(brew --prefix)/opt/python@3.12/libexec/bin:$PATH
  ((${#missing[@]})) || return 0
  say "Installing with Homebrew (tokenpace is untested on macOS): ${missing[*]}"
  brew install "${missing[@]}" >&2
}

# install_packages GROUP...: each a case of apt_packages.
install_packages() {
  if command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; then
    install_with_apt "$@"
  elif [[ $(uname) == Darwin ]] && command -v brew >/dev/null; then
    install_with_brew "$@"
  elif [[ ! -f ${root:?}/build/release/build.ninja ]]; then
    say "This system has neither apt nor Homebrew, so install these yourself: $needed_libraries."
    command -v cmake >/dev/null || fail "CMake is missing."
  fi
}

# python_tools NAME: sets $python to an environment that holds scripts/requirements/NAME.txt.
python_tools() {
  local list=${root:?}/scripts/requirements/$1.txt folder=$cache/python-$1
  python=$folder/bin/python
  if cmp -s "$list" "$folder/installed.txt" && "$python" -c '' 2>/dev/null; then return; fi
  say "Installing from PyPI into $folder: $(grep -v '^#' "$list" | tr '\n' ' ')"
  python3 -m venv --clear "$folder" >&2 &&
    "$python" -m pip install --quiet --disable-pip-version-check -r "$list" >&2 &&
    cp "$list" "$folder/installed.txt"
}

# node_tools NAME: the packages of scripts/requirements/NAME, where the tests look for them.
node_tools() {
  local from=${root:?}/scripts/requirements/$1 folder=$cache/$1
  if cmp -s "$from/package-lock.json" "$folder/installed.json"; then return; fi
  say "Installing from npm into $folder"
  mkdir -p "$folder" && cp "$from"/{package.json,package-lock.json,.npmrc} "$folder" &&
    (cd "$folder" && npm ci --ignore-scripts --loglevel=error >&2) &&
    cp "$from/package-lock.json" "$folder/installed.json"
}
