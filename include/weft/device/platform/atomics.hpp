#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <type_traits>

// Atomics on any memory that a lane can address, a peer's too. Those that change a word return what
// it held before.

namespace weft::device::inline WEFT_PLATFORM {

template <class T>
concept AtomicWord = std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

template <class T>
concept AtomicInteger = AtomicWord<T> && std::integral<T>;

template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE T atomic_load(const T* address, std::memory_order order) {
  return atomic_at<Among>(address).load(native(order));
}

template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE void atomic_store(T* address, std::type_identity_t<T> value, std::memory_order order) {
  atomic_at<Among>(address).store(value, native(order));
}

template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE T atomic_exchange(T* address, std::type_identity_t<T> value, std::memory_order order) {
  return atomic_at<Among>(address).exchange(value, native(order));
}

/// Stores `value` if the word has the bits of `expected`.
template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE T atomic_compare_swap(T* address, std::type_identity_t<T> expected,
                                  std::type_identity_t<T> value, std::memory_order order) {
  atomic_at<Among>(address).compare_exchange_strong(expected, value, native(order));
  return expected;
}

template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE T atomic_add(T* address, std::type_identity_t<T> value, std::memory_order order) {
  return atomic_at<Among>(address).fetch_add(value, native(order));
}

template <Scope Among = Scope::system, AtomicInteger T>
WEFT_DEVICE T atomic_and(T* address, std::type_identity_t<T> value, std::memory_order order) {
  return atomic_at<Among>(address).fetch_and(value, native(order));
}

template <Scope Among = Scope::system, AtomicInteger T>
WEFT_DEVICE T atomic_or(T* address, std::type_identity_t<T> value, std::memory_order order) {
  return atomic_at<Among>(address).fetch_or(value, native(order));
}

template <Scope Among = Scope::system, AtomicInteger T>
WEFT_DEVICE T atomic_xor(T* address, std::type_identity_t<T> value, std::memory_order order) {
  return atomic_at<Among>(address).fetch_xor(value, native(order));
}

/// Replaces the word with `update(word)`, for what has no instruction.
template <Scope Among = Scope::system, AtomicWord T, class Update>
WEFT_DEVICE T atomic_update(T* address, const Update& update, std::memory_order order) {
  T seen = atomic_load<Among>(address, std::memory_order_relaxed);
  while (!atomic_at<Among>(address).compare_exchange_strong(seen, update(seen), native(order))) {
  }
  return seen;
}

template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE T atomic_min(T* address, std::type_identity_t<T> value, std::memory_order order) {
  if constexpr (std::integral<T> && WholeTeam::lanes > 1) {
    return atomic_at<Among>(address).fetch_min(value, native(order));
  } else {
    return atomic_update<Among>(
        address, [=](T seen) { return value < seen ? value : seen; }, order);
  }
}

template <Scope Among = Scope::system, AtomicWord T>
WEFT_DEVICE T atomic_max(T* address, std::type_identity_t<T> value, std::memory_order order) {
  if constexpr (std::integral<T> && WholeTeam::lanes > 1) {
    return atomic_at<Among>(address).fetch_max(value, native(order));
  } else {
    return atomic_update<Among>(
        address, [=](T seen) { return value > seen ? value : seen; }, order);
  }
}

// Short names for what protocols do most, between ranks:

template <class T>
WEFT_DEVICE T load_acquire(const T* address) {
  return atomic_load(address, std::memory_order_acquire);
}

template <class T>
WEFT_DEVICE void store_release(T* address, T value) {
  atomic_store(address, value, std::memory_order_release);
}

template <class T>
WEFT_DEVICE T load_relaxed(const T* address) {
  return atomic_load(address, std::memory_order_relaxed);
}

template <class T>
WEFT_DEVICE void store_relaxed(T* address, T value) {
  atomic_store(address, value, std::memory_order_relaxed);
}

template <class T>
WEFT_DEVICE T exchange_relaxed(T* address, T value) {
  return atomic_exchange(address, value, std::memory_order_relaxed);
}

// and among the teams of one rank:

WEFT_DEVICE std::uint32_t load_on_device(const std::uint32_t* address) {
  return atomic_load<Scope::device>(address, std::memory_order_acquire);
}

WEFT_DEVICE std::uint32_t add_on_device(std::uint32_t* address, std::uint32_t value) {
  return atomic_add<Scope::device>(address, value, std::memory_order_acq_rel);
}

WEFT_DEVICE std::uint32_t increment_on_device(std::uint32_t* address) {
  return atomic_add<Scope::device>(address, 1, std::memory_order_relaxed);
}

WEFT_DEVICE std::uint32_t replace_on_device(std::uint32_t* address, std::uint32_t expected,
                                            std::uint32_t value) {
  return atomic_compare_swap<Scope::device>(address, expected, value, std::memory_order_relaxed);
}

}  // namespace weft::device::inline WEFT_PLATFORM
