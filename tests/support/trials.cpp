#include "tests/support/trials.hpp"

#include <list>

#include "tests/support/world.hpp"

namespace test {

Index Chance::count(Index largest) {
  const Index limit = shared.pick({std::min<Index>(9, largest), largest / 30, largest});
  const Index multiple = limit < 64 ? 1 : shared.pick<Index>({1, 64});
  return shared.between(0, limit / multiple) * multiple;
}

PlainCase random_case(Chance& chance, Index largest) {
  return {.collective = all_plain.at(chance.shared.between(0, all_plain.size() - 1)),
          .count = chance.count(largest),
          .type = chance.type(),
          .op = static_cast<weft::Op>(chance.shared.between(0, weft::op_count - 1)),
          .send_home = chance.home(),
          .recv_home = chance.home(),
          .send_shift = chance.shift(),
          .recv_shift = chance.shift(),
          .in_place = chance.own.one_in(3),
          .null_if_ignored = chance.own.one_in(2),
          .scale_on_device = chance.shared.one_in(2),
          .fp32_scale = chance.shared.one_in(2),
          .root = static_cast<int>(chance.shared.between(0, chance.ranks - 1))};
}

void expect_exact(weft::Communicator& comm, const PlainCase& c) {
  PlainCall call(comm, c);
  skew(static_cast<int>(hash(next_call()) % 64));
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

void expect_exact_back_to_back(weft::Communicator& comm, const std::vector<PlainCase>& cases) {
  std::list<PlainCall> calls;
  Index largest = 0;
  for (const PlainCase& c : cases) {
    largest = std::max(largest, calls.emplace_back(comm, c).input_bytes());
  }
  const Guarded junk(comm, largest, Home::local);
  for (PlainCall& call : calls) {
    skew(next_call());
    call.enqueue();
    call.spoil_input(junk.data());
  }
  for (PlainCall& call : calls) EXPECT_TRUE(call.is_exact());
}

}  // namespace test
