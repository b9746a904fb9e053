#include <algorithm>
#include <utility>
#include <vector>

#include "src/agreement.hpp"
#include "src/settings.hpp"
#include "transport/assembly.hpp"

namespace weft {

namespace {

struct Wish {
  bool joins;
  int colour;
  int key;
};

void require_same_device(const Options& options, const DeviceInfo& device) {
  const bool other_gpu =
      device.backend != Backend::cpu && options.device.value_or(device.index) != device.index;
  if (other_gpu || options.backend.value_or(device.backend) != device.backend) {
    fail(ErrorCode::invalid_argument,
         "options name another device, but a rank keeps its own: ", to_string(device.backend),
         " device ", device.index);
  }
}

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
  // Only a failure of the parent's own mesh is the parent's.
  const auto on_parent = [&](const auto& step) {
    try {
      return step();
    } catch (const Error& cause) {
      parent.fail_call("split", cause);
    }
  };

  detail::Heritage heritage = parent.heritage;
  const std::vector<Wish> wishes = on_parent([&] {
    return on_every_rank(parent.mesh->gatherer(), size(), [&] {
      require_same_device(options, device());
      heritage.settings = inherit_settings(options, heritage.settings);
      return Wish{colour.has_value(), colour.value_or(0), key};
    });
  });
  if (!colour) return std::nullopt;
  stopwatch.lap("meeting");

  const std::vector<int> members = members_of(*colour, wishes);
  const auto all_gather = [&](const void* mine, void* all, std::size_t bytes) {
    on_parent([&] { parent.mesh->all_gather_among(members, mine, all, bytes); });
  };
  const auto place = std::ranges::find(members, rank()) - members.begin();
  return assemble(all_gather, static_cast<int>(place), static_cast<int>(members.size()), device(),
                  heritage, std::move(stopwatch));
}

}  // namespace weft
