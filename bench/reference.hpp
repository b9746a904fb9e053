#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "weft/communicator.hpp"
#include "weft/types.hpp"

// What a reduction must give, bit for bit, written apart from the library's own. The tests use it
// too. Compile with -ffp-contract=off.

namespace bench {

/// The type in which elements are combined.
template <class T>
using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

/// Any integer, or a float whose sums and products round, so that the order of the ranks shows.
/// No float is zero, as a minimum of zeros may have either sign.
template <class T>
T operand_from(std::uint64_t random_bits) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(random_bits);
  } else {
    const double magnitude = 0.25 + 0x3p-53 * static_cast<double>(random_bits >> 11);
    return T(static_cast<Wide<T>>(random_bits % 2 == 0 ? magnitude : -magnitude));
  }
}

template <class T>
T combine(weft::Op op, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (op) {
    case weft::Op::min: return std::min(a, b);
    case weft::Op::max: return std::max(a, b);
    case weft::Op::product:
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    default: return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  }
}

/// The order in which a communicator's ranks are combined; see docs/hosts.md.
class Order {
 public:
  explicit Order(const weft::Communicator& comm) : ranks_(comm.size()) {
    for (int rank = 0; rank < ranks_; ++rank) {
      hosts_.resize(std::max<std::size_t>(hosts_.size(), comm.host_of(rank) + 1));
      hosts_[comm.host_of(rank)].push_back(rank);
    }
    while (largest_branch_ * 4L < std::ssize(hosts_)) largest_branch_ *= 4;
  }

  /// The reduction of `value(rank)`; a premultiplied sum's factors are `scale(rank)`.
  template <class T, class Values, class Scales>
  [[nodiscard]] T reduced(weft::Op op, const Values& value, const Scales& scale) const {
    const bool averages = op == weft::Op::average;
    const auto of_host = [&](int host) {
      const auto term = [&](int rank) {
        const auto wide = static_cast<Wide<T>>(value(rank));
        if (op != weft::Op::premultiplied_sum) return wide;
        return combine(weft::Op::product, static_cast<Wide<T>>(scale(rank)), wide);
      };
      const std::vector<int>& members = hosts_[host];
      Wide<T> total = term(members[0]);
      for (std::size_t i = 1; i < members.size(); ++i) total = combine(op, total, term(members[i]));
      return T(averages && !std::is_integral_v<T> ? total / static_cast<Wide<T>>(ranks_) : total);
    };
    const T total = of_hosts<T>(op, 0, static_cast<int>(hosts_.size()), largest_branch_, of_host);
    if constexpr (std::is_integral_v<T>) {
      if (averages) return static_cast<T>(total / static_cast<decltype(+total)>(ranks_));
    }
    return total;
  }

 private:
  template <class T, class OfHost>
  // NOLINTNEXTLINE(misc-no-recursion)
  static T of_hosts(weft::Op op, int first, int count, int largest, const OfHost& of_host) {
    if (count == 1) return of_host(first);
    const int branches = (count + largest - 1) / largest;
    Wide<T> total{};
    for (int branch = 0, start = 0; branch < branches; ++branch) {
      const int end = (count * (branch + 1) + branches - 1) / branches;
      const auto term =
          static_cast<Wide<T>>(of_hosts<T>(op, first + start, end - start, largest / 4, of_host));
      total = branch == 0 ? term : combine(op, total, term);
      start = end;
    }
    return T(total);
  }

  int ranks_;
  std::vector<std::vector<int>> hosts_;
  int largest_branch_ = 1;
};

}  // namespace bench
