#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <typeinfo>

#include "weft/communicator.hpp"
#include "weft/device/exchange_job.hpp"
#include "weft/device/put_ring.hpp"
#include "weft/export.hpp"

// What passes between the library and the part of launch.hpp that is compiled into a user's
// program.

namespace weft::device {

/// The ranks that a kernel can run with.
enum class Reach {
  direct,    ///< Those that map each other's memory. It may use all of the device API.
  anywhere,  ///< Any. Of other ranks it may ask only put, signal, wait and barrier.
};

/// What a user's kernel is told about its call.
struct LaunchJob {
  ExchangeJob exchange;
  int rank;  ///< These two are of the whole communicator.
  int ranks;
  int blocks;
  int far_ranks;  ///< Unless there are none, a porter follows the blocks, and these are set:
  int slot_bytes;
  Contact* contacts;  ///< By rank.
  PutDesk* desk;

  [[nodiscard]] constexpr int all_blocks() const { return blocks + (far_ranks > 0 ? 1 : 0); }
};

}  // namespace weft::device

namespace weft::detail {

/// Something that the user's program has compiled for a back end.
struct UserCode {
  std::string_view name;  ///< From name_of.
  Backend backend;
  /// Loads it onto the current device, and throws if it cannot run there.
  void (*load)(std::string_view name, const DeviceInfo& device);
};

/// As the source spells it. The text lives as long as the process.
WEFT_API std::string_view name_of(const std::type_info& type);

/// Checks the back end, and loads the code unless that has been done.
WEFT_API void load_code(const UserCode& code, const Communicator& comm);

WEFT_API int resident_blocks(const Communicator& comm);

/// Checks a launch, and has `start` make it in its turn among the collectives.
WEFT_API void launch_code(const UserCode& code, device::Reach reach, std::optional<int> blocks,
                          Communicator& comm, Stream stream,
                          const std::function<void(const device::LaunchJob&)>& start);

WEFT_API device::HeapAddress heap_address(const void* pointer, const Communicator& comm);

}  // namespace weft::detail
