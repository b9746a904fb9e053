#pragma once

#include <string>

#include "collectives/message_job.hpp"
#include "collectives/plain_job.hpp"
#include "src/machine.hpp"
#include "weft/matrix.hpp"

// How plain collectives and messages run. These are pure functions of values that all ranks share.

namespace weft {

enum class Protocol {
  packets,  ///< Through the packet boxes, with no fence.
  staged,   ///< Through the slots.
  direct,   ///< Through the ranks' own buffers where those are in the heap, and else staged.
};

struct PlainPlan {
  Protocol protocol = Protocol::packets;
  Traffic traffic;  ///< Cut for the relays, if there are to be any.
  int teams = 1;
  int depth = 0;  ///< Of packets: a team's packs of each block, a power of two.
  Tiling staged{};
  Tiling direct{};  ///< For when no slot is used.
  bool prefers_stores = false;
  bool streams_output = false;
};

/// The quickest plan by the machine's link figures.
PlainPlan plan_plain(const Machine& machine, const Traffic& traffic);
std::string to_string(const PlainPlan& plan);

/// The blocks in a rank's input (`Cut::sender`) or output (`Cut::receiver`), a matrix of bytes.
Fan fan_of(const Traffic& traffic, Cut::By role, int rank, const ConstMatrix& buffer);

Striping plan_stripes(const Machine& machine);

}  // namespace weft
