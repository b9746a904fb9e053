#include <algorithm>
#include <utility>
#include <vector>

#include "src/agreement.hpp"
#include "transport/assembly.hpp"

namespace weft {

namespace {

struct Wish {
  bool joins;
  int colour;
  int key;
};

/// The parent's ranks of one colour, in the child's order.
std::vector<int> members_of(int colour, const std::vector<Wish>& wishes) {
  std::vector<int> members;
  for (int rank = 0; rank < std::ssize(wishes); ++rank) {
    if (wishes[rank].joins && wishes[rank].colour == colour) members.push_back(rank);
  }
  std::ranges::sort(members, {}, [&](int rank) { return std::pair(wishes[rank].key, rank); });
  return members;
}

}  // namespace

// NOLINTNEXTLINE(readability-make-member-function-const): it is a collective call.
std::optional<Communicator> Communicator::split(std::optional<int> colour, int key,
                                                const Options& options) {
  detail::State& parent = state();
  const detail::Turn turn(parent);
  Stopwatch stopwatch;
  detail::Heritage heritage = parent.heritage;
  std::vector<Wish> wishes;
  parent.watchdog->host_call("split", [&] {
    wishes = on_every_rank(parent.mesh->gatherer(), size(), [&] {
      heritage.settings = child_settings(options, parent);
      return Wish{colour.has_value(), colour.value_or(0), key};
    });
  });
  if (!colour) return std::nullopt;
  stopwatch.lap("meeting");

  const std::vector<int> members = members_of(*colour, wishes);
  // Only a failure of the parent's own mesh is the parent's.
  const auto all_gather = [&](const void* mine, void* all, std::size_t bytes) {
    parent.watchdog->guard("split",
                           [&] { parent.mesh->all_gather_among(members, mine, all, bytes); });
  };
  const auto place = std::ranges::find(members, rank()) - members.begin();
  return assemble(all_gather, static_cast<int>(place), static_cast<int>(members.size()), device(),
                  heritage, std::move(stopwatch));
}

}  // namespace weft
