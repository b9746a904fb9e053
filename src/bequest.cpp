#include "src/bequest.hpp"

#include <chrono>
#include <list>
#include <thread>
#include <utility>

#include "src/process_wide.hpp"
#include "weft/error.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;

struct Bequest {
  std::shared_ptr<void> memory;
  std::function<bool()> is_unused;

  /// Asking takes a descriptor, which the process may lack.
  [[nodiscard]] bool is_due() const try { return is_unused(); } catch (const Error&) {
    return false;
  }
};

using Bequests = std::list<Bequest>;

}  // namespace

void bequeath(std::shared_ptr<void> memory, std::function<bool()> is_unused) {
  Bequest bequest{std::move(memory), std::move(is_unused)};
  for (auto pause = 1ms; pause < 100ms; pause *= 2) {
    if (bequest.is_due()) return;
    std::this_thread::sleep_for(pause);
  }
  ProcessWide<Bequests>()->push_back(std::move(bequest));
}

void settle_bequests() {
  // Freeing may wait for the device, so it happens without the lock.
  Bequests all = std::exchange(*ProcessWide<Bequests>(), {});
  all.remove_if(std::mem_fn(&Bequest::is_due));
  const ProcessWide<Bequests> kept;
  kept->splice(kept->end(), all);
}

}  // namespace weft
