#include "tests/kernels/launch_for.hpp"

namespace test::inline WEFT_PLATFORM {

using namespace weft::device;
using weft::Rect;

namespace {

template <class Group>
concept Gets =
    requires(Group group, Symmetric<int> far, int* near) { get(group, far, near, 1, 0); };
static_assert(Gets<Block> && !Gets<FarBlock>, "a get cannot reach other hosts");

template <class Block, class Use>
WEFT_DEVICE void with_group(const Block& block, By by, const Use& use) {
  if (by == By::block) return use(block);
  by == By::warp ? use(block.warp()) : use(block.this_lane());
}

}  // namespace

template <class T>
struct Kernel<MoveJob<T>> : MoveJob<T> {
  using Job = MoveJob<T>;
  using Shared = std::array<T, (60 << 10) / sizeof(T)>;

  WEFT_DEVICE void operator()(const BlockOf<128>& block, Shared& shared) const {
    const int next = (block.rank() + 1) % block.ranks();
    const int after = (block.rank() + 2) % block.ranks();
    with_group(block, this->by, [&](const auto& group) {
      for_each_tile(group, this->from.shape(), this->tile, [&](const Rect& rect) {
        const SymmetricView<T> source = this->from.part(rect);
        const SymmetricView<T> target = this->to.part(rect);
        const Symmetric<T> first{source.data, source.address};
        switch (this->kind) {
          case Job::from_next: return get(group, source, target, next);
          case Job::between_others: return copy(group, source, after, target, next);
          case Job::flat_from_next: return get(group, first, target.data, source.columns, next);
          case Job::flat_between_others:
            return copy(group, first, after, Symmetric<T>{target.data, target.address}, next,
                        source.columns);
          default:
            get(block, source, view(shared.data(), source.rows, source.columns), next);
            copy(block, view(shared.data(), source.rows, source.columns), target);
        }
      });
    });
  }
};

template <class T>
struct Kernel<PutJob<T>> : PutJob<T> {
  WEFT_DEVICE void operator()(const FarBlock& block) const {
    const weft::Shape shape = this->from.shape();
    const auto own = this->to.part({0, block.rank() * shape.columns, shape.rows, shape.columns});
    with_group(block, this->by, [&](const auto& group) {
      for_each_tile(group, shape, this->tile, [&](const Rect& rect) {
        for (int rank = 0; rank < block.ranks(); ++rank) {
          put(group, this->from.part(rect), own.part(rect), rank, {this->count, 1, Update::add});
        }
      });
    });
    const Index tiles = weft::ceil_div(shape.rows, this->tile.rows) *
                        weft::ceil_div(shape.columns, this->tile.columns);
    if (block.index() == 0 && wait(block, this->count, tiles * block.ranks())) {
      copy(block, this->to, this->seen);
    }
  }
};

template <>
struct Kernel<BarrierJob> : BarrierJob {
  WEFT_DEVICE void operator()(const FarBlock& block) const {
    const int all = block.ranks() * block.count();
    const int own = block.rank() * block.count() + block.index();
    const auto put_to_all = [&](int word, int place) {
      share_out(block, block.ranks(),
                [&](int rank) { put(block.this_lane(), &word, words + place, 1, rank); });
    };
    for (int round = 0; round < rounds; ++round) {
      put_to_all(seed + round * all + own, own);
      if (own == round % all) put_to_all(-1, all);
      if (!barrier(block)) return;
      if (own == (round + block.count()) % all) put_to_all(seed + round, all);
      int wrong = 0;
      share_out(block, all, [&](int i) { wrong += words[i] != seed + round * all + i ? 1 : 0; });
      barrier(block);
      wrong += words[all] != seed + round ? 1 : 0;
      if (wrong > 0) atomic_add<Scope::device>(mistakes, wrong, std::memory_order_relaxed);
      barrier(block);
    }
  }
};

template <>
struct Kernel<SignalJob> : SignalJob {
  WEFT_DEVICE void operator()(const BlockOf<64, Reach::anywhere>& block) const {
    if (block.index() > 0 || block.warp().index() > 0) return;
    const int ranks = block.ranks();
    const Notice notice{this->signal, value};
    if (signals) weft::device::signal(block.warp(), notice, (block.rank() + 1) % ranks);
    const bool came = wait(block.warp(), this->signal, value, (block.rank() + ranks - 1) % ranks);
    if (after != nullptr && block.lane() == 0) *after = came ? 1 : 2;
  }
};

template <class T>
struct Kernel<AtomicsJob<T>> : AtomicsJob<T> {
  WEFT_DEVICE void operator()(const BlockOf<64>& block) const {
    using Job = AtomicsJob<T>;
    constexpr auto relaxed = std::memory_order_relaxed;
    const auto lane = block.this_lane();
    const int number = block.rank() * lane.count() + lane.index();
    const auto own = static_cast<T>(number) + 1;
    const int last = block.ranks() - 1;
    T* const word = translate(block, this->at, last);
    if (number == 0) store(block, static_cast<T>(lane.count()), this->at + +Job::lanes, last);

    atomic_add(word + Job::added, own, relaxed);
    atomic_min(word + Job::least, -own, std::memory_order_acquire);
    atomic_max(word + Job::most, own, std::memory_order_release);
    atomic_add(word + Job::given_back,
               atomic_exchange(word + Job::exchanged, own, std::memory_order_acq_rel), relaxed);
    T seen = load(block, this->at + +Job::swapped, last);
    for (bool done = lane.index() % 64 != 0; !done;) {
      const T before =
          atomic_compare_swap(word + Job::swapped, seen, seen + 1, std::memory_order_seq_cst);
      done = before == seen;
      seen = before;
    }
    if constexpr (std::is_integral_v<T>) {
      const T bit = T{1} << (number * 7 % 29);
      atomic_and(word + Job::anded, ~bit, relaxed);
      atomic_or(word + Job::ored, bit, relaxed);
      atomic_xor(word + Job::xored, own * 77, relaxed);
    }
  }
};

}  // namespace test::inline WEFT_PLATFORM

namespace test {

COMPILE_KERNEL(MoveJob<std::int8_t>);
COMPILE_KERNEL(MoveJob<float>);
COMPILE_KERNEL(PutJob<std::int8_t>);
COMPILE_KERNEL(PutJob<double>);
COMPILE_KERNEL(BarrierJob);
COMPILE_KERNEL(SignalJob);
COMPILE_KERNEL(AtomicsJob<std::int32_t>);
COMPILE_KERNEL(AtomicsJob<std::int64_t>);
COMPILE_KERNEL(AtomicsJob<double>);

}  // namespace test
