#pragma once

#include <functional>
#include <memory>

namespace weft {

/// Memory that neighbours may still be reading when its rank has finished with it. It is released
/// once `is_unused` says so: here, if that comes within a moment, and else by a later call.
void bequeath(std::shared_ptr<void> memory, std::function<bool()> is_unused);

/// Releases what has been bequeathed, and is unused by now.
void settle_bequests();

}  // namespace weft
