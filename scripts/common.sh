# shellcheck shell=bash
# What scripts/run, scripts/test and CI share. They run from the top of the checkout.

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_dependencies() {
  local tool packages=(libopenmpi-dev libhwloc-dev libspdlog-dev libopenblas-dev libcli11-dev
    nlohmann-json3-dev libgtest-dev libucx-dev iproute2)
  for tool in g++:g++ cmake:cmake ninja:ninja-build pkg-config:pkg-config mpirun:openmpi-bin; do
    command -v "${tool%:*}" >/dev/null || packages+=("${tool#*:}")
  done
  install_packages "${packages[@]}"
}

# Configures build/ for this machine's GPU, or for the CPU if it has none. Arguments go to CMake.
configure() {
  local gpu=(-DWEFT_GPU=none)
  if [[ ${WEFT_BACKEND:-} == [cC][pP][uU] ]]; then
    :
  elif [[ -e /dev/nvidiactl ]]; then
    PATH=$PATH:/usr/local/cuda/bin
    if ! command -v "${CUDACXX:-nvcc}" >/dev/null; then
      echo "There is an NVIDIA GPU but no nvcc: install the CUDA toolkit (12.9 or later)," \
        "or set WEFT_BACKEND=cpu." >&2
      return 1
    fi
    gpu=(-DWEFT_GPU=cuda -DCMAKE_CUDA_ARCHITECTURES=native)
  elif [[ -e /dev/kfd ]]; then
    gpu=(-DWEFT_GPU=hip)
  fi
  cmake -S . -B build -G Ninja --log-level=WARNING "${gpu[@]}" "$@"
}
