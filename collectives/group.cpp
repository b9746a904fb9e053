#include "weft/group.hpp"

#include <algorithm>
#include <future>
#include <utility>
#include <variant>
#include <vector>

#include "collectives/launch.hpp"
#include "src/text.hpp"

namespace weft {

namespace {

struct Kept {
  detail::State* state;
  Stream stream;
  std::variant<Collective, Message> operation;
};

struct OpenGroups {
  std::vector<Kept> kept;
  std::vector<std::size_t> starts;  ///< Of each group, from the outermost inwards.
};

thread_local OpenGroups open_groups;

/// A group's operations on one communicator.
struct Share {
  detail::State* state;
  std::vector<Stream> streams{};
  std::vector<Collective> collectives{};
  std::vector<Message> messages{};

  void add(const Collective& collective) { collectives.push_back(collective); }
  void add(const Message& message) { messages.push_back(message); }

  /// Whether its launches may fill the GPU's queue, and so hold up the thread until its neighbours
  /// have launched too.
  [[nodiscard]] bool may_fill_the_queue() const {
    constexpr Index most_bytes = 32 << 20;
    Index bytes = 0;
    for (const Collective& collective : collectives) {
      const Traffic& traffic = collective.plan.traffic;
      bytes += std::max(traffic.rows.extent * traffic.bytes.extent, most_bytes / 64);
    }
    return state->spans_hosts() && bytes > most_bytes;
  }

  [[nodiscard]] bool can_move_to_another_thread() const {
    return std::ranges::none_of(
        streams, [&](Stream stream) { return state->device->is_per_thread(stream); });
  }

  /// On the first stream, which stands in for the others.
  void launch() const {
    const detail::Turn turn(*state);
    const Stream first = streams.front();
    const auto others = std::span(streams).subspan(1);
    for (const Stream other : others) state->device->follow(other, first);
    if (!collectives.empty()) launch_collectives(*state, collectives, first);
    if (!messages.empty()) launch_messages(*state, messages, first);
    for (const Stream other : others) state->device->follow(first, other);
  }
};

std::vector<Share> by_communicator(const std::vector<Kept>& kept) {
  std::vector<Share> shares;
  for (const Kept& one : kept) {
    const auto found = std::ranges::find(shares, one.state, &Share::state);
    Share& share = found != shares.end() ? *found : shares.emplace_back(Share{one.state});
    if (std::ranges::count(share.streams, one.stream) == 0) share.streams.push_back(one.stream);
    std::visit([&](const auto& operation) { share.add(operation); }, one.operation);
  }
  // On one stream, all ranks must take the communicators in the same order.
  std::ranges::sort(shares, {}, [](const Share& share) { return share.state->identity; });
  return shares;
}

}  // namespace

bool in_group() { return !open_groups.starts.empty(); }

void submit(detail::State& state, const Collective& collective, Stream stream) {
  if (!in_group()) return launch_collectives(state, {&collective, 1}, stream);
  open_groups.kept.push_back({&state, stream, collective});
}

void submit(detail::State& state, std::span<const Message> messages, Stream stream) {
  if (!in_group()) {
    check_messages(state, messages);
    return launch_messages(state, messages, stream);
  }
  for (const Message& message : messages) open_groups.kept.push_back({&state, stream, message});
}

void group_start() { open_groups.starts.push_back(open_groups.kept.size()); }

void group_cancel() noexcept {
  auto& [kept, starts] = open_groups;
  if (starts.empty()) return;
  kept.erase(kept.begin() + static_cast<Index>(starts.back()), kept.end());
  starts.pop_back();
}

void group_end() {
  if (!in_group()) fail(ErrorCode::invalid_argument, "group_end: no group has been started");
  open_groups.starts.pop_back();
  if (in_group()) return;
  const std::vector<Share> shares = by_communicator(open_groups.kept);
  open_groups.kept.clear();
  for (const Share& share : shares) check_messages(*share.state, share.messages);

  // On the CPU a launch returns only when it has finished, which may need the other shares to run.
  std::vector<std::future<void>> running;
  std::vector<std::future<void>> siblings;
  for (auto share = shares.begin(); share != shares.end(); ++share) {
    const auto next = std::next(share);
    const bool has_sibling =
        next != shares.end() && next->state->identity == share->state->identity;
    const auto aside = [&] { return std::async(std::launch::async, &Share::launch, &*share); };
    if (share->state->machine.backend == Backend::cpu && next != shares.end()) {
      running.push_back(aside());
    } else if (has_sibling && share->may_fill_the_queue() && share->can_move_to_another_thread()) {
      siblings.push_back(aside());
    } else {
      share->launch();
    }
    if (has_sibling) continue;
    for (auto& one : std::exchange(siblings, {})) one.get();
  }
  for (auto& one : running) one.get();
}

}  // namespace weft
