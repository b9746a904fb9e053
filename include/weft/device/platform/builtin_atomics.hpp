#pragma once

// The compiler's atomics, which have system scope on the CPU and in HIP.

namespace weft::device::inline WEFT_PLATFORM {

template <class T>
WEFT_DEVICE T load_acquire(const T* address) {
  return __atomic_load_n(address, __ATOMIC_ACQUIRE);
}

template <class T>
WEFT_DEVICE void store_release(T* address, T value) {
  __atomic_store_n(address, value, __ATOMIC_RELEASE);
}

template <class T>
WEFT_DEVICE T load_relaxed(const T* address) {
  return __atomic_load_n(address, __ATOMIC_RELAXED);
}

template <class T>
WEFT_DEVICE void store_relaxed(T* address, T value) {
  __atomic_store_n(address, value, __ATOMIC_RELAXED);
}

template <class T>
WEFT_DEVICE T exchange_relaxed(T* address, T value) {
  return __atomic_exchange_n(address, value, __ATOMIC_RELAXED);
}

}  // namespace weft::device::inline WEFT_PLATFORM
