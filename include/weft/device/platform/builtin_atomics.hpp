#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// Signals and pairs, where the back end has no instruction of its own for them.

namespace weft::device::inline WEFT_PLATFORM {

template <class T>
WEFT_DEVICE void store_signal(T* address, T value) {
  atomic_at<Scope::system>(address).store(value, native(std::memory_order_release));
}

WEFT_DEVICE void release_with_signal() {}

WEFT_DEVICE std::array<std::uint64_t, 2> load_relaxed_pair(const std::byte* address) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(address);
  return {__atomic_load_n(words, __ATOMIC_RELAXED), __atomic_load_n(words + 1, __ATOMIC_RELAXED)};
}

WEFT_DEVICE void store_relaxed_pair(std::byte* address, std::array<std::uint64_t, 2> pair) {
  auto* words = reinterpret_cast<std::uint64_t*>(address);
  __atomic_store_n(words, pair[0], __ATOMIC_RELAXED);
  __atomic_store_n(words + 1, pair[1], __ATOMIC_RELAXED);
}

}  // namespace weft::device::inline WEFT_PLATFORM
