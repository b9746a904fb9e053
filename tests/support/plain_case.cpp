#include "tests/support/plain_case.hpp"

#include <string_view>

#include "bench/reference.hpp"
#include "tests/support/world.hpp"

namespace test {

namespace {

using bench::Wide;
using weft::Axis;
using weft::Rect;

struct Traits {
  std::string_view name;
  bool reduces = false;
  bool deals = false;     ///< A rank ends with a shard.
  bool collects = false;  ///< A rank begins with a shard.
  bool from_root = false;
  bool to_root = false;
};

const Traits& traits_of(const PlainCase& c) {
  static constexpr std::array<Traits, all_plain.size()> table{{
      {.name = "all_reduce", .reduces = true},
      {.name = "all_gather", .collects = true},
      {.name = "all_to_all", .deals = true, .collects = true},
      {.name = "reduce_scatter", .reduces = true, .deals = true},
      {.name = "broadcast", .from_root = true},
      {.name = "reduce", .reduces = true, .to_root = true},
      {.name = "gather", .collects = true, .to_root = true},
      {.name = "scatter", .deals = true, .from_root = true},
  }};
  return table.at(static_cast<int>(c.collective));
}

weft::Shape whole_of(const PlainCase& c, int ranks) {
  if (c.strided) return c.strided->whole;
  if (c.collective == Plain::all_to_all) return {ranks, ranks * c.count};
  return {1, has_blocks(c.collective) ? ranks * c.count : c.count};
}

Axis axis_of(const PlainCase& c) { return c.strided ? c.strided->axis : Axis::columns; }

std::optional<Axis> divided_before(const PlainCase& c) {
  if (!traits_of(c).collects) return std::nullopt;
  return traits_of(c).deals ? other(axis_of(c)) : axis_of(c);
}

std::optional<Axis> divided_after(const PlainCase& c) {
  return traits_of(c).deals ? std::optional(axis_of(c)) : std::nullopt;
}

Rect part_of(weft::Shape whole, std::optional<Axis> divided, int rank, int ranks) {
  return divided ? shard(whole, *divided, rank, ranks) : all_of(whole);
}

template <class T>
T operand(Payload payload, int call, int sender, Index index) {
  return bench::operand_from<T>(bits_of(payload, hash(call, sender), index));
}

template <class T>
Wide<T> scale_of(const PlainCase& c, int call, int rank) {
  const std::uint64_t bits = hash(call, rank, -1);
  return c.fp32_scale ? bench::operand_from<Wide<T>>(bits)
                      : static_cast<Wide<T>>(bench::operand_from<T>(bits));
}

}  // namespace

bool has_blocks(Plain collective) {
  const Traits& traits = traits_of({collective});
  return traits.deals || traits.collects;
}

std::ostream& operator<<(std::ostream& out, const PlainCase& c) {
  out << traits_of(c).name << " of ";
  if (c.strided) {
    out << c.strided->whole.rows << 'x' << c.strided->whole.columns << " (axis "
        << static_cast<int>(c.strided->axis) << ", paddings " << c.strided->send_padding << ' '
        << c.strided->recv_padding << ')';
  } else {
    out << c.count;
  }
  return out << ' ' << to_string(c.type) << ", " << to_string(c.op) << ", root " << c.root
             << ", homes " << static_cast<int>(c.send_home) << static_cast<int>(c.recv_home)
             << ", shifts " << c.send_shift << ' ' << c.recv_shift << ", in place " << c.in_place
             << ", null " << c.null_if_ignored << ", scale on device " << c.scale_on_device
             << ", in fp32 " << c.fp32_scale << ", payload " << static_cast<int>(c.payload);
}

PlainCall::PlainCall(weft::Communicator& comm, const PlainCase& c)
    : comm_(comm),
      case_(c),
      whole_(whole_of(c, comm.size())),
      send_(make_side(divided_before(c), c.strided ? c.strided->send_padding : 0, c.send_home,
                      c.send_shift)),
      recv_(make_side(divided_after(c), c.strided ? c.strided->recv_padding : 0, c.recv_home,
                      c.recv_shift)),
      reduction_(c.op) {
  case_.in_place &= c.collective != Plain::all_to_all;
  refill();
}

PlainCall::Side PlainCall::make_side(std::optional<Axis> divided, Index padding, Home home,
                                     Index shift) const {
  const Index element = size_of(case_.type);
  const Rect mine = part_of(whole_, divided, comm_.rank(), comm_.size());
  const Rect largest = part_of(whole_, divided, 0, comm_.size());
  const Index stride = mine.columns + padding;
  const Index bound =
      largest.rows * (largest.columns + Strided::most_padding) * element + PlainCase::most_shift;
  return {mine, stride, Guarded(comm_, mine.rows * stride * element, home, shift, bound)};
}

PlainCall::Side& PlainCall::input() {
  return case_.in_place && !traits_of(case_).deals ? recv_ : send_;
}
PlainCall::Side& PlainCall::output() { return case_.in_place ? input() : recv_; }

weft::Matrix PlainCall::view(const Side& side, const Rect& rect) const {
  const weft::Matrix all{side.memory.data(), case_.type, side.rect.rows, side.rect.columns,
                         side.stride};
  return all.part(rect.moved(-side.rect.row, -side.rect.column));
}

void PlainCall::write(const Pattern& pattern, Side& side, const Rect& rect) const {
  if (rect.empty()) return;
  const Index first = static_cast<std::byte*>(view(side, rect).data) - side.memory.data();
  for (Index row = 0; row < rect.rows; ++row) {
    pattern.write({(rect.row + row) * whole_.columns + rect.column, rect.columns}, side.memory,
                  first + row * side.stride * size_of(case_.type));
  }
}

Pattern PlainCall::sent_by(int sender) const {
  if (!traits_of(case_).reduces) {
    return bit_pattern(case_.type, whole_.elements(), hash(call_, sender), case_.payload);
  }
  return weft::visit(case_.type, [&]<class T>(T) {
    return Pattern(whole_.elements(),
                   [&](Index i) { return operand<T>(case_.payload, call_, sender, i); });
  });
}

Pattern PlainCall::combined() const {
  return weft::visit(case_.type, [&]<class T>(T) {
    const auto scale = [&](int rank) { return scale_of<T>(case_, scale_call_, rank); };
    return Pattern(whole_.elements(), [&, order = bench::Order(comm_)](Index i) {
      const auto value = [&](int rank) { return operand<T>(case_.payload, call_, rank, i); };
      return order.reduced<T>(case_.op, value, scale);
    });
  });
}

void PlainCall::set_reduction() {
  const auto pass = [&]<class Scale>(Scale scale) {
    reduction_ = weft::premultiplied_sum(scale);
    if (!case_.scale_on_device) return;
    if (scale_.size() == 0) scale_ = comm_.allocate_local<std::byte>(sizeof(Scale));
    auto* place = reinterpret_cast<Scale*>(scale_.data());
    weft::copy(&scale, place, 1, comm_);
    comm_.synchronize();
    reduction_ = weft::premultiplied_sum(static_cast<const Scale*>(place));
  };
  weft::visit(case_.type, [&]<class T>(T) {
    const Wide<T> scale = scale_of<T>(case_, scale_call_, comm_.rank());
    case_.fp32_scale ? pass(scale) : pass(T(scale));
  });
}

void PlainCall::refill() {
  call_ = next_call();
  spoilt_ = false;
  if (scale_call_ == 0 || case_.scale_on_device) scale_call_ = call_;
  if (case_.op == weft::Op::premultiplied_sum) set_reduction();
  for (Side* side : {&send_, &recv_}) side->memory.poison();
  write(sent_by(comm_.rank()), input(), send_.rect);
  for (const Side* side : {&send_, &recv_}) side->memory.upload();
}

void PlainCall::enqueue(weft::Stream stream) {
  const weft::ConstMatrix from = view(input(), send_.rect);
  const weft::Matrix to = view(output(), recv_.rect);
  if (case_.strided) {
    const Axis axis = case_.strided->axis;
    switch (case_.collective) {
      case Plain::all_reduce: return all_reduce(from, to, reduction_, comm_, stream);
      case Plain::all_gather: return all_gather(from, to, axis, comm_, stream);
      case Plain::all_to_all: return all_to_all(from, to, axis, comm_, stream);
      default: return reduce_scatter(from, to, axis, reduction_, comm_, stream);
    }
  }
  const bool nulls = case_.null_if_ignored && comm_.rank() != case_.root;
  const void* in = nulls && traits_of(case_).from_root ? nullptr : from.data;
  void* out = nulls && traits_of(case_).to_root ? nullptr : to.data;
  const std::size_t n = case_.count;
  const weft::Type type = case_.type;
  switch (case_.collective) {
    case Plain::all_reduce: return all_reduce(in, out, n, type, reduction_, comm_, stream);
    case Plain::all_gather: return all_gather(in, out, n, type, comm_, stream);
    case Plain::all_to_all: return all_to_all(in, out, n, type, comm_, stream);
    case Plain::reduce_scatter: return reduce_scatter(in, out, n, type, reduction_, comm_, stream);
    case Plain::broadcast: return broadcast(in, out, n, type, case_.root, comm_, stream);
    case Plain::reduce: return reduce(in, out, n, type, reduction_, case_.root, comm_, stream);
    case Plain::gather: return gather(in, out, n, type, case_.root, comm_, stream);
    case Plain::scatter: return scatter(in, out, n, type, case_.root, comm_, stream);
  }
}

Index PlainCall::input_bytes() const {
  return send_.rect.rows * send_.stride * size_of(case_.type);
}

void PlainCall::spoil_input(const void* junk, weft::Stream stream) {
  if (case_.in_place) return;
  spoilt_ = true;
  weft::copy_bytes(junk, send_.memory.data(), input_bytes(), comm_, stream);
}

testing::AssertionResult PlainCall::is_exact(weft::Stream stream) {
  const Traits& traits = traits_of(case_);
  const Rect result = traits.to_root && comm_.rank() != case_.root ? Rect{} : recv_.rect;
  if (traits.collects) {
    for (int sender = 0; sender < comm_.size(); ++sender) {
      const Rect sent = part_of(whole_, divided_before(case_), sender, comm_.size());
      write(sent_by(sender), output(), intersect(sent, result));
    }
  } else {
    write(traits.reduces ? combined() : sent_by(case_.root), output(), result);
  }
  return is_untouched(stream);
}

testing::AssertionResult PlainCall::is_untouched(weft::Stream stream) const {
  auto verdict = recv_.memory.matches(stream);
  if (!verdict) return verdict << " in recv of " << case_;
  return spoilt_ ? verdict : send_.memory.matches(stream) << " in send of " << case_;
}

}  // namespace test
