#include "collectives/plain_plan.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "src/text.hpp"

namespace weft {

double knob(const char* name, double otherwise);

namespace {

constexpr Index large_bytes = 4 << 20;

bool can_be_relayed(const Traffic& traffic) {
  return traffic.ranks > 1 && !traffic.is_cut_by(Cut::sender) && !traffic.is_cut_by(Cut::receiver);
}

Traffic relayed(Traffic traffic) {
  const Index ranks = traffic.ranks;
  const bool by_rows = traffic.rows.extent >= 8 * ranks || traffic.bytes.extent < 64 * ranks;
  Cut& cut = by_rows && traffic.rows.extent > 1 ? traffic.rows : traffic.bytes;
  const Index multiple = &cut == &traffic.rows ? 1 : cut.extent < 4096 * ranks ? 64 : 512;
  cut.by = Cut::receiver;
  cut.each = ceil_div(cut.extent, ranks);
  // Parts that others reduce for a root cross once more, and may add only a tenth to the traffic.
  if (traffic.destination >= 0 && traffic.rows.extent * traffic.bytes.extent >= large_bytes) {
    cut.each = std::min(cut.each, cut.extent / 10 - multiple);
  }
  cut.each = round_up(std::max<Index>(cut.each, 0), multiple);
  traffic.relayed = true;
  return traffic;
}

/// Into or out of the busiest rank.
double busiest_link_bytes(const Traffic& traffic) {
  const auto block = static_cast<double>(traffic.largest_block().elements());
  const double first_shot = (traffic.ranks - 1) * block;
  if (!traffic.relayed) return first_shot;
  const auto whole = static_cast<double>(traffic.rows.extent * traffic.bytes.extent);
  return first_shot + (traffic.destination >= 0 ? whole - block : first_shot);
}

double microseconds(const LinkFigures& links, Protocol protocol, const Traffic& traffic) {
  constexpr double staging_cost = 1.5;
  const int shots = traffic.relayed ? 2 : 1;
  const double bytes = busiest_link_bytes(traffic);
  switch (protocol) {
    case Protocol::packets: return shots * links.light_round + bytes / links.packet_rate;
    case Protocol::staged: return shots * links.fenced_round + staging_cost * bytes / links.rate;
    default: return links.light_round + shots * links.fenced_round + bytes / links.rate;
  }
}

Index packs_of(const Machine& machine, const Traffic& traffic) {
  const Shape block = traffic.largest_block();
  return block.rows * ceil_div<Index>(block.columns, machine.pack_bytes());
}

bool is_possible(const Machine& machine, Protocol protocol, const Traffic& traffic) {
  const Index packs = packs_of(machine, traffic);
  if (protocol == Protocol::packets) {
    // A packet is half stamps, and a box holds the packs of both shots.
    const int room =
        machine.mailboxes().box_bytes / machine.pack_bytes() / (traffic.relayed ? 4 : 2);
    return packs <= Index{room} * machine.teams && (traffic.reduces || !traffic.relayed);
  }
  // In one shot, an all-reduce in place would overwrite what peers are still reading.
  const bool all_read_all =
      traffic.reduces && traffic.destination < 0 && !traffic.relayed && can_be_relayed(traffic);
  return packs > 0 && !(protocol == Protocol::direct && all_read_all);
}

/// A team takes at least enough packs to be worth its letters.
Pieces cut_into_packs(const Machine& machine, const Traffic& traffic) {
  static const Index gpu_least = static_cast<Index>(knob("K_LEAST", 64));
  const Index least = machine.backend == Backend::cpu ? 32 : gpu_least;
  const Index room = machine.mailboxes().box_bytes / machine.pack_bytes() / 4;
  const Index packs = packs_of(machine, traffic);
  const Index each =
      std::max(std::min(least, room), round_up<Index>(ceil_div<Index>(packs, machine.teams), 32));
  return {.rows = 1,
          .bytes = machine.pack_bytes(),
          .pitch = machine.pack_bytes(),
          .depth = static_cast<int>(std::clamp<Index>(packs, 1, each)),
          .per_row = ceil_div<Index>(traffic.largest_block().columns, machine.pack_bytes()),
          .count = packs};
}

/// On a GPU, pieces are small enough for every warp to get one. A turn's fit in the cache.
Pieces cut_into_pieces(const Machine& machine, const Traffic& traffic) {
  constexpr Index warps = 16;
  static const Index turn_budget = static_cast<Index>(knob("K_TURN", 128)) << 10;
  static const Index cpu_piece = static_cast<Index>(knob("K_PIECE", 16)) << 10;
  const Shape block = traffic.largest_block();
  const bool on_cpu = machine.backend == Backend::cpu;
  const Index per_warp =
      ceil_div(block.elements() * (traffic.reduces ? 1 : 2), machine.teams * warps);
  const Index size = on_cpu ? cpu_piece : std::min<Index>(round_up<Index>(per_warp, 512), 4096);
  const Index bytes = std::min(size, block.columns);
  const Index pitch = round_up<Index>(bytes, machine.pack_bytes());
  const Index rows = std::min(size / pitch, block.rows);
  const Index per_row = ceil_div(block.columns, bytes);
  const Index count = per_row * ceil_div(block.rows, rows);

  const Index slots = traffic.is_cut_by(Cut::receiver) ? traffic.ranks : 1;
  const Index room =
      std::min<Index>(machine.mailboxes().slot_bytes, std::max(turn_budget / slots, size));
  const Index turns = ceil_div(count, machine.teams * (room / (rows * pitch)));
  return {.rows = static_cast<int>(rows),
          .bytes = static_cast<int>(bytes),
          .pitch = static_cast<int>(pitch),
          .depth = static_cast<int>(ceil_div(count, machine.teams * turns)),
          .per_row = per_row,
          .count = count};
}

/// Loads need no fence after them, and share a root's work out. Stores read a block only once.
bool prefers_stores(const Machine& machine, const Traffic& traffic) {
  static const double factor = knob("K_PUSH", 4);
  if (traffic.source >= 0) return false;
  return traffic.destination >= 0 ||
         busiest_link_bytes(traffic) / machine.links.rate > factor * machine.links.fenced_round;
}

}  // namespace

double knob(const char* name, double otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atof(text) : otherwise;
}

PlainPlan plan_plain(const Machine& machine, const Traffic& traffic) {
  PlainPlan plan;
  double best = std::numeric_limits<double>::infinity();
  static const int force = static_cast<int>(knob("K_FORCE", -1));
  const auto consider = [&](const Traffic& candidate) {
    for (const Protocol protocol : {Protocol::packets, Protocol::staged, Protocol::direct}) {
      double time = microseconds(machine.links, protocol, candidate);
      if (force == 2 * static_cast<int>(protocol) + candidate.relayed) time = -1;
      if (time >= best || !is_possible(machine, protocol, candidate)) continue;
      best = time;
      plan.protocol = protocol;
      plan.traffic = candidate;
    }
  };
  consider(traffic);
  if (can_be_relayed(traffic)) consider(relayed(traffic));

  plan.pieces = plan.protocol == Protocol::packets ? cut_into_packs(machine, plan.traffic)
                                                   : cut_into_pieces(machine, plan.traffic);
  const auto turns = ceil_div<Index>(plan.pieces.count, plan.pieces.depth);
  plan.teams = static_cast<int>(std::clamp<Index>(turns, 1, machine.teams));
  plan.prefers_stores = prefers_stores(machine, plan.traffic);
  return plan;
}

std::string to_string(const PlainPlan& plan) {
  constexpr std::array names{"packets", "staged", "direct"};
  return concat(names.at(static_cast<int>(plan.protocol)), plan.traffic.relayed ? ", two" : ", one",
                "-shot, ", plan.teams, " teams, ", plan.pieces.depth, " pieces of ",
                Shape{plan.pieces.rows, plan.pieces.bytes}, " bytes a turn");
}

Striping plan_stripes(const Machine& machine) {
  if (machine.backend == Backend::cpu) return {machine.teams, 256 << 10, 128};
  const int payload = machine.mailboxes().link_box_bytes / 2;
  return {machine.teams, std::min(payload, 2 << 10), payload};
}

}  // namespace weft
