#include "tests/support/plain_case.hpp"

#include <algorithm>
#include <type_traits>

#include "tests/support/world.hpp"

namespace test {

namespace {

template <class T>
using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

/// Copies and integers get every bit pattern. Floats to be reduced get values whose sums and
/// products round, so that the order of the ranks shows.
template <class T>
T value_of(const PlainCase& c, int call, int sender, Index index) {
  const std::uint64_t bits = hash(call, sender, index);
  if (c.collective == Plain::all_reduce && !std::is_integral_v<T>) {
    return T(static_cast<Wide<T>>((small_integer(bits, 5000) + 0.5) / 1777));
  }
  T value;
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
T combine(weft::Op op, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (op) {
    case weft::Op::sum: return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    case weft::Op::product:
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    case weft::Op::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

template <class T>
T expected(const PlainCase& c, int call, const weft::Communicator& comm, Index index) {
  if (c.collective != Plain::all_reduce) {
    const Index block = c.collective == Plain::all_to_all ? comm.rank() : 0;
    return value_of<T>(c, call, static_cast<int>(index / c.count),
                       block * c.count + index % c.count);
  }
  auto total = static_cast<Wide<T>>(value_of<T>(c, call, 0, index));
  for (int sender = 1, size = comm.size(); sender < size; ++sender) {
    total = combine(c.op, total, static_cast<Wide<T>>(value_of<T>(c, call, sender, index)));
  }
  return T(total);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const PlainCase& c) {
  return out << "collective " << static_cast<int>(c.collective) << ", " << c.count << ' '
             << to_string(c.type) << ' ' << to_string(c.op) << ", homes "
             << static_cast<int>(c.send_home) << static_cast<int>(c.recv_home) << ", shifts "
             << c.send_shift << ' ' << c.recv_shift << ", in place " << c.in_place;
}

PlainCall::PlainCall(weft::Communicator& comm, const PlainCase& c)
    : comm_(comm),
      case_(c),
      send_(comm, send_count() * size_of(c.type), c.send_home, c.send_shift),
      recv_(comm, recv_count() * size_of(c.type), c.recv_home, c.recv_shift) {
  refill();
}

Index PlainCall::send_count() const {
  return case_.count * (case_.collective == Plain::all_to_all ? comm_.size() : 1);
}

Index PlainCall::recv_count() const {
  return case_.count * (case_.collective == Plain::all_reduce ? 1 : comm_.size());
}

std::pair<Guarded&, Index> PlainCall::input() {
  if (!case_.in_place) return {send_, 0};
  const Index block = case_.collective == Plain::all_gather ? comm_.rank() : 0;
  return {recv_, block * case_.count * size_of(case_.type)};
}

void PlainCall::refill() {
  call_ = next_call();
  const auto place = input();
  weft::visit(case_.type, [&]<class T>(T) {
    const Index size = sizeof(T);
    const int sender = comm_.rank();
    for (Index i = 0, end = recv_count(); i < end; ++i) recv_.set(i * size, T(77));
    for (Index i = 0, end = send_count(); i < end; ++i) {
      place.first.set(place.second + i * size, value_of<T>(case_, call_, sender, i));
    }
  });
  send_.upload();
  recv_.upload();
}

void PlainCall::enqueue(weft::Stream stream) {
  const void* send = input().first.data() + input().second;
  switch (case_.collective) {
    case Plain::all_reduce:
      return weft::all_reduce(send, recv_.data(), case_.count, case_.type, case_.op, comm_, stream);
    case Plain::all_gather:
      return weft::all_gather(send, recv_.data(), case_.count, case_.type, comm_, stream);
    case Plain::all_to_all:
      return weft::all_to_all(send, recv_.data(), case_.count, case_.type, comm_, stream);
  }
}

void PlainCall::spoil_input(const void* junk, weft::Stream stream) {
  weft::copy_bytes(junk, send_.data(), send_count() * size_of(case_.type), comm_, stream);
}

testing::AssertionResult PlainCall::is_exact(weft::Stream stream) {
  weft::visit(case_.type, [&]<class T>(T) {
    for (Index i = 0, end = recv_count(); i < end; ++i) {
      recv_.set(i * Index{sizeof(T)}, expected<T>(case_, call_, comm_, i));
    }
  });
  return recv_.matches(stream) << " in " << case_;
}

}  // namespace test
