#pragma once

namespace weft::nccl {

/// The process's one T. It is never destroyed, because programs call NCCL while they exit.
template <class T>
T& immortal() {
  static auto* const instance = new T;
  return *instance;
}

}  // namespace weft::nccl
