#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "weft/device/courier.hpp"
#include "weft/device/output.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reducer.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Sums a small tile over all ranks in packets, which spares it every fence. Each rank stores only
/// to its own output. The tile's packs are numbered along its rows, and what one rank sends another
/// in a round must fit a box. `with_reducer` is as for TileReduction.
template <LaneTeam Team>
class PacketReduction {
  static constexpr int group = Team::lanes == 1 ? 1 : 4;

 public:
  WEFT_DEVICE PacketReduction(Courier<Team>& courier, const Parcel& tile)
      : courier_(courier),
        tile_(tile),
        extent_(courier.extent(tile.where)),
        row_packs_(extent_.padded_bytes() / pack_bytes) {}

  /// In one shot, every rank sums the whole tile. In two, each sums a slice and passes it on.
  template <class WithReducer>
  WEFT_DEVICE void all_reduce(int shots, const WithReducer& with_reducer) const {
    const int packs = extent_.rows * row_packs_;
    const int each = shots == 1 ? packs : ceil_div(packs, peers().size);
    const int mine = shots == 1 ? packs : std::min(each, packs - peers().rank * each);
    std::byte* const slice = channel().incoming(peers().rank);  // Which no peer stores to.
    reduce(shots == 1, each, mine, with_reducer, [&](int i, const Pack& sum) {
      shots == 1 ? store(tile_.where, i, sum) : store_pack(slice + Index{i} * pack_bytes, sum);
    });
    if (shots == 1) return;

    channel().greet();
    share_out(team(), mine,
              [&](int i) { send_to_all(i, load_pack(slice + Index{i} * pack_bytes)); });
    channel().await_greetings();
    WEFT_NO_UNROLL
    for (int first = team().lane(); first < packs; first += group * Team::lanes) {
      const auto number = [&](int i) { return first + i * Team::lanes; };
      const int count = ceil_div(packs - first, int{Team::lanes});
      const std::array<Pack, group> sums =
          receive(count, [&](int i) { return Place{number(i) / each, number(i) % each}; });
      WEFT_UNROLL
      for (int i = 0; i < group; ++i) {
        if (i < count) store(tile_.where, number(i), sums[i]);
      }
    }
    channel().part();
  }

  /// The tile has equally many rows for each rank, of which this one keeps the first at `where`.
  template <class WithReducer>
  WEFT_DEVICE void reduce_scatter(const Rect& where, const WithReducer& with_reducer) const {
    reduce(false, extent_.rows / peers().size * row_packs_,
           static_cast<int>(where.rows) * row_packs_, with_reducer,
           [&](int i, const Pack& sum) { store(where, i, sum); });
  }

 private:
  struct Place {
    int sender;
    int position;
  };

  [[nodiscard]] WEFT_DEVICE Team team() const { return courier_.team(); }
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.peers(); }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }

  /// A round in which every rank is sent the whole tile, or else its `each` packs. This one hands
  /// the sums of its first `mine` to `keep(i, sum)`.
  template <class WithReducer, class Keep>
  WEFT_DEVICE void reduce(bool whole, int each, int mine, const WithReducer& with_reducer,
                          const Keep& keep) const {
    channel().greet();
    share_out(team(), extent_.rows * row_packs_, [&](int i) {
      const int byte = i % row_packs_ * pack_bytes;
      const Pack pack = load_part({tile_.rows.at(i / row_packs_, byte), bytes_from(byte)});
      whole ? send_to_all(i, pack) : channel().send(i / each, i % each, pack);
    });
    channel().await_greetings();
    share_out(team(), mine, [&](int position) WEFT_INLINED {
      const auto load = [&](int first, Terms<1, group>& terms) WEFT_INLINED {
        const std::array<Pack, group> packs =
            receive(peers().size - first, [&](int i) { return Place{first + i, position}; });
        WEFT_UNROLL
        for (int i = 0; i < group; ++i) terms[i][0] = packs[i];
      };
      Pack sum{};
      with_reducer([&](const auto& reducer)
                       WEFT_INLINED { sum = fold<1, group>(reducer, peers().size, load)[0]; });
      keep(position, sum);
    });
    channel().part();
  }

  WEFT_DEVICE void send_to_all(int position, const Pack& pack) const {
    WEFT_NO_UNROLL
    for (int step = 1; step <= peers().size; ++step)
      channel().send(peers().after(step), position, pack);
  }

  /// Waits for the first `count` of a group of packs, with their loads in flight together.
  template <class PlaceOf>
  [[nodiscard]] WEFT_DEVICE std::array<Pack, group> receive(int count,
                                                            const PlaceOf& place_of) const {
    std::array<Pack, group> packs{};
    std::array<Place, group> places{};
    WEFT_UNROLL
    for (int i = 0; i < group; ++i) places[i] = place_of(i < count ? i : 0);
    channel().receive([&] {
      std::array<PacketBox::Packet, group> packets{};
      WEFT_UNROLL
      for (int i = 0; i < group; ++i) {
        packets[i] = channel().box_from(places[i].sender).load(places[i].position);
      }
      RankSet missing = 0;
      WEFT_UNROLL
      for (int i = 0; i < group; ++i) {
        const int sender = places[i].sender;
        if (!channel().box_from(sender).open(packets[i], packs[i])) missing |= only(sender);
      }
      return missing;
    });
    return packs;
  }

  [[nodiscard]] WEFT_DEVICE int bytes_from(int byte) const {
    return std::min(extent_.bytes - byte, int{pack_bytes});
  }

  WEFT_DEVICE void store(const Rect& where, int number, const Pack& pack) const {
    const Output& out = courier_.out();
    const int byte = number % row_packs_ * pack_bytes;
    std::byte* const row = out.at(where.row + number / row_packs_, where.column);
    if (out.takes_rows()) return store_part({row + byte, bytes_from(byte)}, pack);
    store_elements(row, byte, pack, bytes_from(byte), out);
  }

  Courier<Team>& courier_;
  Parcel tile_;
  Extent extent_;
  int row_packs_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
