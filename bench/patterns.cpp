#include "bench/patterns.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "bench/reference.hpp"

namespace bench {

namespace {

/// A prime, so no misplaced chunk lines up with it.
constexpr Index longest_period = 16381;

template <class T>
std::vector<std::vector<std::byte>> make_patterns(weft::Op op, const weft::Communicator& comm,
                                                  Index count, std::uint64_t seed) {
  const int ranks = comm.size();
  const Order order(comm);
  std::mt19937_64 random(seed);
  std::vector patterns(ranks + 1, std::vector<std::byte>(count * sizeof(T)));
  std::vector<T> values(ranks + 1);
  for (Index i = 0; i < count; ++i) {
    for (int rank = 0; rank < ranks; ++rank) values[rank] = operand_from<T>(random());
    values[ranks] = order.reduced<T>(op, [&](int rank) { return values[rank]; }, scale_of);
    for (int source = 0; source <= ranks; ++source) {
      std::memcpy(&patterns[source][i * sizeof(T)], &values[source], sizeof(T));
    }
  }
  return patterns;
}

}  // namespace

Patterns::Patterns(const Context& context, std::size_t bytes, std::uint64_t seed)
    : context_(context),
      element_(size_of(context.config.type)),
      count_(static_cast<Index>(bytes) / element_),
      period_(std::clamp<Index>(count_, 1, longest_period)),
      patterns_(weft::visit(context.config.type, [&]<class T>(T) {
        return make_patterns<T>(context.config.op, context.comm, period_, seed);
      })) {}

void Patterns::fill(void* buffer) const { repeat(patterns_[context_.comm.rank()], buffer); }

void Patterns::poison(void* buffer) const {
  repeat(Pattern(period_ * element_, std::byte{0xff}), buffer);
}

void Patterns::repeat(const Pattern& pattern, void* buffer) const {
  const std::size_t bytes = count_ * element_;
  auto* start = static_cast<std::byte*>(buffer);
  context_.upload(pattern.data(), start, std::min(bytes, pattern.size()));
  for (std::size_t done = pattern.size(); done < bytes; done *= 2) {
    weft::copy(start, start + done, std::min(done, bytes - done), context_.comm, context_.stream);
  }
}

std::int64_t Patterns::compare(const std::byte* got, Index count, int source, Index first) const {
  std::int64_t wrong = 0;
  for (Index done = 0; done < count;) {
    const Index phase = (first + done) % period_;
    const Index run = std::min(period_ - phase, count - done);
    const auto differ = [&](Index from, Index length) {
      return std::memcmp(got + (done + from) * element_,
                         &patterns_[source][(phase + from) * element_], length * element_) != 0;
    };
    if (differ(0, run)) {
      for (Index i = 0; i < run; ++i) wrong += differ(i, 1) ? 1 : 0;
    }
    done += run;
  }
  return wrong;
}

std::int64_t Patterns::count_wrong(const void* buffer, std::span<const Piece> pieces) const {
  std::byte* const window = context_.window.data();
  const Index at_once = std::ssize(context_.window) / element_;
  std::int64_t wrong = 0;
  context_.comm.synchronize(context_.stream);
  for (Index low = 0; low < count_ && !pieces.empty(); low += at_once) {
    const Index high = std::min(low + at_once, count_);
    context_.upload(static_cast<const std::byte*>(buffer) + low * element_, window,
                    (high - low) * element_);
    for (const Piece& piece : pieces) {
      Index row = std::max<Index>(low - piece.first, 0) / piece.stride;
      for (; row < piece.shape.rows && piece.first + row * piece.stride < high; ++row) {
        const Index start = piece.first + row * piece.stride;
        const Index first = std::max(start, low);
        wrong += compare(window + (first - low) * element_,
                         std::min(start + piece.shape.columns, high) - first, piece.source,
                         piece.source_first + row * piece.source_stride + first - start);
      }
    }
  }
  return wrong;
}

}  // namespace bench
