#include "collectives/plain_plan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "src/text.hpp"

namespace weft {

namespace {

constexpr Index large_bytes = 4 << 20;
constexpr Index direct_tile_bytes = 256 << 10;

bool can_be_relayed(const Traffic& traffic) {
  return traffic.ranks > 1 && !traffic.is_cut_by(Cut::sender) && !traffic.is_cut_by(Cut::receiver);
}

Traffic relayed(const Machine& machine, Traffic traffic) {
  const Index ranks = traffic.ranks;
  const bool by_rows = traffic.rows.extent >= 8 * ranks || traffic.bytes.extent < 64 * ranks;
  Cut& cut = by_rows && traffic.rows.extent > 1 ? traffic.rows : traffic.bytes;
  const Index whole_lines = cut.extent < 4096 * ranks ? 64 : 512;
  const Index multiple = &cut == &traffic.rows ? 1 : whole_lines;
  cut.by = Cut::receiver;
  cut.each = ceil_div(cut.extent, ranks);
  // Parts that others reduce for a root cross once more, and may add only a tenth to what links
  // carry.
  if (traffic.destination >= 0 && !machine.one_device &&
      traffic.rows.extent * traffic.bytes.extent >= large_bytes) {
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

/// Whether packets pass through a team's shared memory.
bool keeps_terms(const Traffic& traffic) { return traffic.reduces || traffic.relayed; }

double microseconds(const LinkFigures& links, Protocol protocol, const Traffic& traffic) {
  constexpr double staging_cost = 1.5;
  const double packet_cost = keeps_terms(traffic) ? 1.5 : 1;
  const int shots = traffic.relayed ? 2 : 1;
  const double bytes = busiest_link_bytes(traffic);
  switch (protocol) {
    case Protocol::packets:
      return shots * links.light_round + packet_cost * bytes / links.packet_rate;
    case Protocol::staged: return shots * links.fenced_round + staging_cost * bytes / links.rate;
    default: return links.light_round + shots * links.fenced_round + bytes / links.rate;
  }
}

Index packs_of(const Machine& machine, const Traffic& traffic) {
  const Shape block = traffic.largest_block();
  return block.rows * ceil_div<Index>(block.columns, machine.pack_bytes());
}

/// On a GPU, a warp's lanes all have the same peer.
Index depth_of_packets(const Machine& machine, Index packs) {
  const Index least = machine.backend == Backend::cpu ? std::min<Index>(packs, 32) : 32;
  const Index each = std::max(ceil_div<Index>(packs, machine.teams), least);
  return static_cast<Index>(std::bit_ceil<std::uint64_t>(each));
}

/// Packets give each rank the part of its own number, which may not be larger than the first.
bool has_even_parts(const Traffic& traffic) {
  const auto is_even = [&](const Cut& cut) {
    return cut.part(traffic.ranks - 1, traffic.ranks) <= cut.each;
  };
  return is_even(traffic.rows) && is_even(traffic.bytes);
}

bool is_possible(const Machine& machine, Protocol protocol, const Traffic& traffic) {
  const Index packs = packs_of(machine, traffic);
  if (protocol == Protocol::packets) {
    // A box holds the packs of both shots.
    const Index depth = depth_of_packets(machine, packs);
    return depth * (traffic.relayed ? 2 : 1) <= machine.box_packs() &&
           (!keeps_terms(traffic) || depth * traffic.ranks <= PacketCall::most_terms) &&
           (!traffic.relayed || has_even_parts(traffic));
  }
  // In one shot, an all-reduce in place would overwrite what peers are still reading.
  const bool all_read_all =
      traffic.reduces && traffic.destination < 0 && !traffic.relayed && can_be_relayed(traffic);
  return packs > 0 && (protocol != Protocol::direct || !all_read_all);
}

/// The fewest equal parts of `whole` that have at most `most` bytes, a multiple of 512.
template <class Count>
Parts<Count> cut_up(Shape whole, Index most, Index pack_bytes) {
  const Index even = ceil_div(whole.columns, ceil_div(whole.columns, most));
  const Index bytes = std::min(round_up<Index>(even, 512), whole.columns);
  const Index per_row = ceil_div(whole.columns, bytes);
  const Index bands = ceil_div(whole.rows, per_row > 1 ? 1 : most / round_up(bytes, pack_bytes));
  const Index rows = ceil_div(whole.rows, bands);
  return {static_cast<int>(rows), static_cast<int>(bytes), static_cast<Count>(per_row),
          static_cast<Count>(per_row * ceil_div(whole.rows, rows))};
}

/// Tiles of at most `room` bytes, equally many for each team. On a GPU each of 16 warps gets a
/// piece, which is a multiple of what it has in flight at once.
Tiling plan_tiling(const Machine& machine, const Traffic& traffic, Index room) {
  constexpr Index warps = 16;
  constexpr Index cpu_piece = 32 << 10;
  const Shape block = traffic.largest_block();
  const Index turns = ceil_div(block.elements(), machine.teams * room);
  const Index even = ceil_div(block.elements(), machine.teams * turns);
  const Index each = turns > 32 ? room : std::max<Index>(round_up<Index>(even, 512), 2048);
  const auto tiles = cut_up<Index>(block, each, machine.pack_bytes());
  const auto pieces = [&](Index in_flight, Index least) {
    const Index share = ceil_div(each, warps);
    const Index on_gpu = share > in_flight ? round_up(share, in_flight)
                                           : std::max(round_up<Index>(share, 512), least);
    return cut_up<int>({tiles.rows, tiles.bytes},
                       machine.backend == Backend::cpu ? cpu_piece : on_gpu, machine.pack_bytes());
  };
  return {tiles, pieces(4096, 4096),
          traffic.reduces ? pieces(traffic.ranks <= 2 ? 2048 : 1024, 512) : pieces(4096, 1024),
          round_up(tiles.bytes, machine.pack_bytes())};
}

/// What a team stages in a turn, which must be long against the turn's round. The more ranks stage
/// at once, the sooner the slots outgrow the cache.
Index turn_bytes(const Machine& machine, const Traffic& traffic) {
  if (machine.backend == Backend::cpu) return 256 << 10;
  if (traffic.is_cut_by(Cut::sender) && !traffic.is_cut_by(Cut::receiver)) return 64 << 10;
  if (traffic.source >= 0) return traffic.relayed ? 256 << 10 : 512 << 10;
  if (traffic.destination >= 0) return traffic.relayed ? 128 << 10 : 512 << 10;
  return traffic.reduces && !traffic.relayed ? 256 << 10 : 160 << 10;
}

Index staged_tile_bytes(const Machine& machine, const Traffic& traffic) {
  const int others = traffic.ranks - (traffic.relayed ? 0 : 1);
  const Index slots = traffic.is_cut_by(Cut::receiver) ? std::max(1, others) : 1;
  const Index pages = std::max<Index>(turn_bytes(machine, traffic) / slots / 4096, 1);
  return std::min<Index>(pages * 4096, machine.mailboxes().slot_bytes);
}

/// Loads need no fence after them, and share a root's work out. Stores read a block only once.
bool prefers_stores(const Machine& machine, const Traffic& traffic) {
  if (traffic.source >= 0) return false;
  return traffic.destination >= 0 ||
         busiest_link_bytes(traffic) / machine.links.rate > 3 * machine.links.fenced_round;
}

}  // namespace

PlainPlan plan_plain(const Machine& machine, const Traffic& traffic) {
  PlainPlan plan;
  double best = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Traffic& candidate) {
    for (const Protocol protocol : {Protocol::packets, Protocol::staged, Protocol::direct}) {
      const double time = microseconds(machine.links, protocol, candidate);
      if (time >= best || !is_possible(machine, protocol, candidate)) continue;
      best = time;
      plan.protocol = protocol;
      plan.traffic = candidate;
    }
  };
  consider(traffic);
  if (can_be_relayed(traffic)) consider(relayed(machine, traffic));

  Index turns = 0;
  if (plan.protocol != Protocol::packets) {
    const Index room = staged_tile_bytes(machine, plan.traffic);
    plan.staged = plan_tiling(machine, plan.traffic, room);
    const bool fits_both =
        plan.traffic.largest_block().elements() <= std::min(room, direct_tile_bytes);
    plan.direct = fits_both ? plan.staged : plan_tiling(machine, plan.traffic, direct_tile_bytes);
    plan.prefers_stores = prefers_stores(machine, plan.traffic);
    plan.streams_output = traffic.rows.extent * traffic.bytes.extent >= beyond_cache_bytes;
    turns = plan.staged.tiles.count;
  } else if (const Index packs = packs_of(machine, plan.traffic); packs > 0) {
    plan.depth = static_cast<int>(depth_of_packets(machine, packs));
    turns = ceil_div<Index>(packs, plan.depth);
  }
  plan.teams = static_cast<int>(std::clamp<Index>(turns, 1, machine.teams));
  return plan;
}

std::string to_string(const PlainPlan& plan) {
  constexpr std::array names{"packets", "staged", "direct"};
  const Parts<Index>& tiles = plan.staged.tiles;
  return concat(names.at(static_cast<int>(plan.protocol)), plan.traffic.relayed ? ", two" : ", one",
                "-shot, ", plan.teams, " teams, ",
                plan.protocol == Protocol::packets
                    ? concat(plan.depth, " packs each")
                    : concat("tiles of ", Shape{tiles.rows, tiles.bytes}, " bytes"));
}

Fan fan_of(const Traffic& traffic, Cut::By role, int rank, const ConstMatrix& buffer) {
  const Cut::By peer = role == Cut::sender || traffic.relayed ? Cut::receiver : Cut::sender;
  const Shape whole = traffic.buffer(role, rank);
  Fan fan{static_cast<std::byte*>(const_cast<void*>(buffer.data)),
          buffer.row_stride,
          0,
          whole,
          whole.columns,
          0,
          false};
  if (traffic.rows.by == peer) {
    fan.block.rows = fan.each = traffic.rows.each;
    fan.step = fan.each * fan.pitch;
    fan.extent = whole.rows;
    fan.cuts_rows = true;
  } else if (traffic.bytes.by == peer) {
    fan.block.columns = fan.step = fan.each = traffic.bytes.each;
  }
  return fan;
}

Striping plan_stripes(const Machine& machine) {
  if (machine.backend == Backend::cpu) return {machine.teams, 256 << 10, 128};
  const int payload = machine.mailboxes().link_box_bytes / 2;
  return {machine.teams, std::min(payload, 2 << 10), payload};
}

}  // namespace weft
