#include "tests/support/uneven_case.hpp"

#include "tests/support/pattern.hpp"
#include "tests/support/world.hpp"

namespace test {

namespace {

constexpr Index largest_gap = 9;

}  // namespace

UnevenCall::UnevenCall(weft::Communicator& comm, const UnevenCase& c)
    : comm_(comm), case_(c), send_(make_side(c.send_home)), recv_(make_side(c.recv_home)) {
  case_.in_place &= c.gathers;
  refill();
}

UnevenCall::Side UnevenCall::make_side(Home home) const {
  const Index bytes = comm_.size() * (case_.largest + largest_gap) * size_of(case_.type);
  return {Guarded(comm_, bytes, home, 0, bytes),
          comm_.allocate_local<std::size_t>(2UL * comm_.size())};
}

std::uint64_t UnevenCall::seed(int from, int to) const {
  return hash(call_, from, case_.gathers ? 0 : to);
}

void UnevenCall::lay_out(Side& side, bool sending) const {
  const int ranks = comm_.size();
  side.counts.resize(ranks);
  side.offsets.resize(ranks);
  Index end = 0;
  for (int place = 0; place < ranks; ++place) {
    const int peer = case_.with_offsets ? ranks - 1 - place : place;
    Dice dice(sending ? seed(comm_.rank(), peer) : seed(peer, comm_.rank()));
    const Index count = dice.one_in(4) ? 0 : dice.between(0, case_.largest);
    if (case_.with_offsets) end += dice.between(0, largest_gap);
    side.counts[peer] = count;
    // A gather has one input, which stays where it is when the counts change.
    side.offsets[peer] = sending && case_.gathers ? 0 : end;
    end += count;
  }
  weft::copy(side.counts.data(), side.on_device.data(), ranks, comm_);
  weft::copy(side.offsets.data(), side.on_device.data() + ranks, ranks, comm_);
  side.memory.poison();
}

weft::Blocks UnevenCall::blocks(const Side& side) const {
  const std::size_t ranks = comm_.size();
  const std::size_t* counts = case_.on_device ? side.on_device.data() : side.counts.data();
  const std::size_t* offsets = case_.on_device ? counts + ranks : side.offsets.data();
  return {{counts, ranks}, {offsets, case_.with_offsets ? ranks : 0}, case_.on_device};
}

void UnevenCall::write(Side& side, int block, int from, int to) const {
  const auto count = static_cast<Index>(side.counts[block]);
  bit_pattern(case_.type, count, seed(from, to))
      .write({0, count}, side.memory,
             static_cast<Index>(side.offsets[block]) * size_of(case_.type));
}

void UnevenCall::refill() {
  call_ = next_call();
  lay_out(send_, true);
  lay_out(recv_, false);
  const int rank = comm_.rank();
  for (int peer = 0; peer < comm_.size(); ++peer) write(send_, peer, rank, peer);
  if (case_.in_place) write(recv_, rank, rank, rank);
  for (const Side* side : {&send_, &recv_}) side->memory.upload();
}

void UnevenCall::enqueue(weft::Stream stream) {
  std::byte* out = recv_.memory.data();
  const void* in = case_.in_place ? out + recv_.offsets[comm_.rank()] * size_of(case_.type)
                                  : send_.memory.data();
  case_.gathers ? all_gather_v(in, out, blocks(recv_), case_.type, comm_, stream)
                : all_to_all_v(in, blocks(send_), out, blocks(recv_), case_.type, comm_, stream);
}

testing::AssertionResult UnevenCall::is_exact(weft::Stream stream) {
  for (int peer = 0; peer < comm_.size(); ++peer) write(recv_, peer, peer, comm_.rank());
  auto verdict = recv_.memory.matches(stream);
  if (verdict) verdict = send_.memory.matches(stream) << " in send";
  return verdict << " of " << (case_.gathers ? "all_gather_v" : "all_to_all_v") << ", counts "
                 << testing::PrintToString(recv_.counts) << " on device " << case_.on_device
                 << ", offsets " << case_.with_offsets << ", in place " << case_.in_place;
}

}  // namespace test
