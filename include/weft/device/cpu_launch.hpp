#pragma once

#include <future>
#include <vector>

namespace weft::device {

// A kernel is inlined whole into one of these, and so compiled once for each vector width. With
// a sanitizer, that would take minutes.
#if defined(__x86_64__) && !defined(WEFT_SANITIZED)
template <class Kernel>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void run_with_avx512(
    const Kernel& kernel, int team) {
  kernel(team);
}

template <class Kernel>
[[gnu::flatten, gnu::target("avx2")]] void run_with_avx2(const Kernel& kernel, int team) {
  kernel(team);
}
#endif

enum class Vectors { widest, baseline };

template <Vectors Width, class Kernel>
void run_team(const Kernel& kernel, int team) {
#if defined(__x86_64__) && !defined(WEFT_SANITIZED)
  if constexpr (Width == Vectors::widest) {
    if (__builtin_cpu_supports("avx512bw")) return run_with_avx512(kernel, team);
    if (__builtin_cpu_supports("avx2")) return run_with_avx2(kernel, team);
  }
#endif
  kernel(team);
}

/// Runs `kernel(team)` for all teams at once, the first on the calling thread.
template <Vectors Width = Vectors::widest, class Kernel>
void launch_on_cpu(int teams, const Kernel& kernel) {
  std::vector<std::future<void>> others;
  for (int team = 1; team < teams; ++team) {
    others.push_back(
        std::async(std::launch::async, [&kernel, team] { run_team<Width>(kernel, team); }));
  }
  run_team<Width>(kernel, 0);
  for (auto& other : others) other.get();
}

}  // namespace weft::device
