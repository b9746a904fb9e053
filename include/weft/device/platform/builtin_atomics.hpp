#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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

template <class T>
WEFT_DEVICE void store_signal(T* address, T value) {
  store_release(address, value);
}

WEFT_DEVICE std::uint32_t load_on_device(const std::uint32_t* address) {
  return load_acquire(address);
}

// NOLINTBEGIN(readability-non-const-parameter): the builtins do write.
WEFT_DEVICE std::uint32_t increment_on_device(std::uint32_t* address) {
  return __atomic_fetch_add(address, 1, __ATOMIC_RELAXED);
}

WEFT_DEVICE std::uint32_t add_on_device(std::uint32_t* address, std::uint32_t value) {
  return __atomic_fetch_add(address, value, __ATOMIC_ACQ_REL);
}

WEFT_DEVICE std::uint32_t replace_on_device(std::uint32_t* address, std::uint32_t expected,
                                            std::uint32_t value) {
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
// NOLINTEND(readability-non-const-parameter)

WEFT_DEVICE std::array<std::uint64_t, 2> load_relaxed_pair(const std::byte* address) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(address);
  return {load_relaxed(words), load_relaxed(words + 1)};
}

WEFT_DEVICE void store_relaxed_pair(std::byte* address, std::array<std::uint64_t, 2> pair) {
  auto* words = reinterpret_cast<std::uint64_t*>(address);
  store_relaxed(words, pair[0]);
  store_relaxed(words + 1, pair[1]);
}

}  // namespace weft::device::inline WEFT_PLATFORM
