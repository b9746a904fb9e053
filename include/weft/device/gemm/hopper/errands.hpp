#pragma once

#include <span>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reduce.hpp"

namespace weft::device::inline nvidia::hopper {

/// Lets the senders have a slice reduced by the multipliers, between two tiles. Where tiles are
/// quick to multiply, the multipliers would wait for the senders anyway, and they have the lanes
/// and the registers to load a whole slice at once.
///
/// Ordering. One side arrives at a barrier and the other waits there, which orders their accesses
/// as any barrier does. Each errand is awaited before the next is given.
template <int Multipliers, int Senders>
class Errands {
 public:
  WEFT_DEVICE void give(int lane, std::span<const Rows> from, Extent extent,
                        std::span<const Rows> to) {
    if (lane == 0) {
      from_ = from.data();
      to_ = to.data();
      sources_ = static_cast<int>(from.size());
      targets_ = static_cast<int>(to.size());
      extent_ = extent;
    }
    arrive<given>();
  }

  WEFT_DEVICE static void await_done() { await<done>(); }

  /// For all multipliers, once for each errand. The type is fp16 or bf16.
  WEFT_DEVICE void run_next(int lane, Type type) const {
    await<given>();
    const std::span<const Rows> from(from_, sources_);
    const std::span<const Rows> to(to_, targets_);
    const auto reduce = [&](auto lanes) WEFT_INLINED {
      type == Type::bf16 ? reduce_rows(lanes, Reducer<bf16>{}, from, extent_, to)
                         : reduce_rows(lanes, Reducer<fp16>{}, from, extent_, to);
    };
    sources_ > 4 ? reduce(Loading<2, 8>{lane}) : reduce(Loading<4, 4>{lane});
    arrive<done>();
  }

 private:
  static constexpr int given = 3;
  static constexpr int done = 4;

  template <int Batch, int Group>
  struct Loading {
    static constexpr int lanes = Multipliers;
    static constexpr int copy_batch = Batch;
    static constexpr int reduce_batch = Batch;
    static constexpr int reduce_group = Group;

    int number;

    [[nodiscard]] WEFT_DEVICE int lane() const { return number; }
  };

  template <int Barrier>
  WEFT_DEVICE static void arrive() {
    __syncwarp();
    asm volatile("barrier.arrive %0, %1;" ::"n"(Barrier), "n"(Multipliers + Senders) : "memory");
  }

  template <int Barrier>
  WEFT_DEVICE static void await() {
    __syncwarp();
    asm volatile("barrier.sync %0, %1;" ::"n"(Barrier), "n"(Multipliers + Senders) : "memory");
  }

  const Rows* from_;
  const Rows* to_;
  int sources_;
  int targets_;
  Extent extent_;
};

}  // namespace weft::device::inline nvidia::hopper
