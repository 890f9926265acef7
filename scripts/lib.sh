# Shared by the scripts in this folder. Source it; it runs nothing.
# shellcheck shell=bash

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # the scripts use it
target_dir=${CARGO_TARGET_DIR:-$repo/target}

# Runtimes and third-party inputs live outside the checkout, so every clone shares them.
export OCLDBG_TEST_ASSETS=${OCLDBG_TEST_ASSETS:-${XDG_CACHE_HOME:-$HOME/.cache}/ocldbg-test-assets}
assets=$OCLDBG_TEST_ASSETS

say() { printf '\n== %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 2
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

apt_update() {
  [ -n "${apt_updated:-}" ] || as_root apt-get update -qq || true
  apt_updated=1
}

apt_install() {
  local package missing=()
  for package; do
    dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing ${missing[*]}"
  apt_update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${missing[@]}" >/dev/null
}

# once NAME COMMAND...: fills $assets/NAME by running COMMAND, unless that very command has finished before.
once() {
  local name=$1 stamp="$assets/$1.done"
  shift
  [ "$(cat "$stamp" 2>/dev/null)" != "$*" ] || return 0
  say "Setting up $name in $assets"
  mkdir -p "$assets"
  rm -f "$stamp"
  rm -rf "${assets:?}/$name" 2>/dev/null || as_root rm -rf "${assets:?}/$name"
  "$@" "$assets/$name"
  echo "$*" >"$stamp"
}

# The address of this machine's Debian mirror, or nothing.
debian_mirror() {
  apt_update >&2
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -m1 '^http' || true
}

# bootstrap RELEASE DIR MMDEBSTRAP_ARG...: a minimal Debian system in DIR.
bootstrap() {
  apt_install mmdebstrap mount bubblewrap debian-archive-keyring
  as_root mmdebstrap --quiet --variant=apt "$@"
  # bubblewrap makes mount points in the root, as the calling user.
  as_root chown -R "$(id -u):$(id -g)" "$2"
}

# debian_root RELEASE PACKAGE,... DIR: the same with these packages, from this machine's mirror.
debian_root() {
  local mirror
  mirror=$(debian_mirror)
  bootstrap "$1" "$3" --include="$2" ${mirror:+"$mirror"}
}

# enter NAME BWRAP_OPTION... -- COMMAND...: becomes COMMAND, in the root $assets/NAME.
# The working directory, the checkout, the build folder and the temp folder keep their paths.
enter() {
  local name=$1 dir binds=()
  shift
  for dir in /tmp "${TMPDIR:-/tmp}" "$repo" "$target_dir" "$PWD"; do
    [ "$dir" = / ] || binds+=(--bind-try "$dir" "$dir")
  done
  for dir in "$assets"/{packages,intel}; do
    binds+=(--ro-bind-try "$dir" "$dir")
  done
  exec bwrap --bind "$assets/$name" / --proc /proc --dev /dev --ro-bind /sys /sys "${binds[@]}" \
    --chdir "$PWD" --die-with-parent "$@"
}

# Intel's CPU runtime, from Intel's wheels. The .icd that they ship names the wrong path.
intel_runtime() {
  local version=$1 dir=$2
  apt_install python3-pip
  /usr/bin/python3 -m pip install -q --no-warn-script-location --root-user-action=ignore --ignore-installed \
    --prefix "$dir" --no-compile "intel-opencl-rt==$version" "intel-cmplr-lib-rt==$version"
  mkdir -p "$dir/vendors"
  find "$dir" -name libintelocl.so >"$dir/vendors/intel-cpu.icd"
}

# AMD's runtime needs Debian 13's glibc and conflicts with PoCL, so it gets a root of its own.
amd_packages=rocm-opencl-icd,ocl-icd-libopencl1,libclang-common-17-dev,clang-17,gdb
setup_amd() {
  once amd debian_root trixie "$amd_packages"
}

# Mesa's rusticl is in Debian 13 too, but AMD's package refuses to be installed beside it.
setup_rusticl() {
  once rusticl debian_root trixie mesa-opencl-icd,ocl-icd-libopencl1,python3-pyopencl,spirv-tools,clang-19,gdb
}

setup_intel() {
  apt_install ocl-icd-libopencl1 gdb
  once intel intel_runtime 2026.2.0
}

# need_rust [COMPONENT]...: ends the script unless cargo is there, with these subcommands.
need_rust() {
  local component
  command -v cargo >/dev/null || die "this needs Rust; install it with rustup"
  for component; do
    cargo "$component" --version >/dev/null 2>&1 || rustup component add "${component/#fmt/rustfmt}"
  done
}
