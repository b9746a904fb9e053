#pragma once

#include <array>
#include <atomic>

namespace weft::device::inline hip {

constexpr int native(std::memory_order order) { return static_cast<int>(order); }

/// std::atomic_ref with a scope, which HIP has only as builtins.
template <Scope Among, class T>
struct AtomicRef {
  static constexpr int scope = std::array{__HIP_MEMORY_SCOPE_WORKGROUP, __HIP_MEMORY_SCOPE_AGENT,
                                          __HIP_MEMORY_SCOPE_SYSTEM}[static_cast<int>(Among)];

  T* address;

  [[nodiscard]] WEFT_DEVICE T load(int order) const {
    return __hip_atomic_load(address, order, scope);
  }
  WEFT_DEVICE void store(T value, int order) const {
    __hip_atomic_store(address, value, order, scope);
  }
  WEFT_DEVICE bool compare_exchange_strong(T& expected, T value, int order) const {
    const int unreleased = order == __ATOMIC_ACQ_REL ? __ATOMIC_ACQUIRE : order;
    return __hip_atomic_compare_exchange_strong(
        address, &expected, value, order, order == __ATOMIC_RELEASE ? __ATOMIC_RELAXED : unreleased,
        scope);
  }

#define WEFT_UPDATE(name)                                      \
  [[nodiscard]] WEFT_DEVICE T name(T value, int order) const { \
    return __hip_atomic_##name(address, value, order, scope);  \
  }
  WEFT_UPDATE(exchange)
  WEFT_UPDATE(fetch_add)
  WEFT_UPDATE(fetch_and)
  WEFT_UPDATE(fetch_or)
  WEFT_UPDATE(fetch_xor)
  WEFT_UPDATE(fetch_min)
  WEFT_UPDATE(fetch_max)
#undef WEFT_UPDATE
};

template <Scope Among, class T>
WEFT_DEVICE AtomicRef<Among, T> atomic_at(const T* address) {
  return {const_cast<T*>(address)};
}

/// The builtin takes only literals.
template <Scope Among = Scope::system>
WEFT_DEVICE void fence(std::memory_order order) {
#define WEFT_FENCE(scope, name)                                                                    \
  if (Among == (scope) && order != std::memory_order_relaxed) {                                    \
    if (order == std::memory_order_acquire) return __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, name); \
    if (order == std::memory_order_release) return __builtin_amdgcn_fence(__ATOMIC_RELEASE, name); \
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, name);                                                \
  }
  WEFT_FENCE(Scope::block, "workgroup")
  WEFT_FENCE(Scope::device, "agent")
  WEFT_FENCE(Scope::system, "")
#undef WEFT_FENCE
}

}  // namespace weft::device::inline hip
