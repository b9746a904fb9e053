#include "src/sibling.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "src/process_wide.hpp"

namespace weft {

namespace {

struct Family {
  std::vector<const Sibling*> members;
  std::vector<std::function<void()>> put_off;
};

}  // namespace

bool Queue::takes_turns_with(const Queue& other) const {
  if (device != other.device || capture != other.capture) return false;
  return (stream == other.stream && thread == other.thread) ||
         (is_default && other.follows_default) || (other.is_default && follows_default);
}

Sibling::Sibling(std::uint64_t communicator, int rank, std::function<bool()> finished)
    : communicator_(communicator), rank_(rank), finished_(std::move(finished)) {
  ProcessWide<Family>()->members.push_back(this);
}

Sibling::~Sibling() {
  std::erase(ProcessWide<Family>()->members, this);
  catch_up();
}

std::optional<int> Sibling::begin_launch(const Queue& queue) {
  const ProcessWide<Family> family;
  for (const Sibling* other : family->members) {
    if (other == this || other->communicator_ != communicator_ || !other->queue_) continue;
    if (queue.takes_turns_with(*other->queue_) && (queue.capture != 0 || other->busy())) {
      return other->rank_;
    }
  }
  queue_ = queue;
  launching_ = true;
  in_a_graph_ |= queue.capture != 0;
  return std::nullopt;
}

void Sibling::end_launch() {
  const ProcessWide<Family> family;
  launching_ = false;
}

bool Sibling::any() { return !ProcessWide<Family>()->members.empty(); }

void Sibling::release_when_quiet(std::function<void()> release) {
  if (!any()) return release();
  ProcessWide<Family>()->put_off.push_back(std::move(release));
  catch_up();
}

void Sibling::catch_up() {
  // The lock keeps it quiet: nobody can begin a launch.
  const ProcessWide<Family> family;
  const auto may_spin = [](const Sibling* member) { return member->in_a_graph_ || member->busy(); };
  if (family->put_off.empty() || std::ranges::any_of(family->members, may_spin)) return;
  for (const auto& release : std::exchange(family->put_off, {})) release();
}

}  // namespace weft
