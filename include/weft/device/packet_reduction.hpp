#pragma once

#include <algorithm>
#include <cstddef>

#include "weft/device/courier.hpp"
#include "weft/device/divisor.hpp"
#include "weft/device/output.hpp"
#include "weft/device/packet_post.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reducer.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Sums a small tile over all ranks in one light round, which spares it every fence. Each rank
/// stores only to its own output. `with_reducer` is as for SliceReduction.
template <LaneTeam Team>
class PacketReduction {
 public:
  WEFT_DEVICE PacketReduction(Courier<Team>& courier, const PacketShares& shares,
                              const Parcel& tile)
      : courier_(courier),
        post_(courier.team(), courier.channel()),
        shares_(shares),
        tile_(tile),
        extent_(courier.extent(tile.where)),
        packs_(extent_.rows * shares.row.value()) {}

  /// Every rank is sent the whole tile, or else its share. Only this reads the tile.
  WEFT_DEVICE void send() const {
    channel().greet();
    post_.for_each_loaded(
        packs_,
        [&](int i) {
          const int byte = byte_of(i);
          return load_part({tile_.rows.at(shares_.row.quotient(i), byte), bytes_from(byte)});
        },
        [&](int i, const Pack& pack) WEFT_INLINED {
          if (shares_.kind == PacketShares::whole) return post_.send_to_all(peers(), i, pack);
          channel().send(shares_.each.quotient(i), shares_.each.remainder(i), pack);
        });
  }

  /// The sums that this rank stores belong at `where`. If it keeps its share, they begin there.
  template <class WithReducer>
  WEFT_DEVICE void finish(const Rect& where, const WithReducer& with_reducer) const {
    const int each = shares_.each.value();
    const bool relays = shares_.kind == PacketShares::relayed;
    const int mine = relays ? std::min(each, packs_ - peers().rank * each)
                            : static_cast<int>(where.rows) * shares_.row.value();
    channel().await_greetings();
    share_out(courier_.team(), mine, [&](int position) WEFT_INLINED {
      const Pack sum = add_up(position, with_reducer);
      relays ? post_.send_to_all(peers(), each + position, sum) : store(where, position, sum);
    });
    post_.for_each_received(
        relays ? packs_ : 0,
        [&](int i) {
          return Pigeonhole{shares_.each.quotient(i), each + shares_.each.remainder(i)};
        },
        [&](int i, const Pack& sum) WEFT_INLINED { store(where, i, sum); });
    channel().part();
  }

 private:
  static constexpr int group = PacketPost<Team>::group;

  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.peers(); }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }

  template <class WithReducer>
  [[nodiscard]] WEFT_DEVICE Pack add_up(int position, const WithReducer& with_reducer) const {
    const auto load = [&](int first, Terms<1, group>& terms) WEFT_INLINED {
      const auto packs = post_.receive(peers().size - first,
                                       [&](int i) { return Pigeonhole{first + i, position}; });
      WEFT_UNROLL
      for (int i = 0; i < group; ++i) terms[i][0] = packs[i];
    };
    Pack sum{};
    with_reducer([&](const auto& reducer)
                     WEFT_INLINED { sum = fold<1, group>(reducer, peers().size, load)[0]; });
    return sum;
  }

  [[nodiscard]] WEFT_DEVICE int byte_of(int pack) const {
    return shares_.row.remainder(pack) * pack_bytes;
  }

  /// None, beyond the edge of a narrow tile.
  [[nodiscard]] WEFT_DEVICE int bytes_from(int byte) const {
    return std::clamp(extent_.bytes - byte, 0, int{pack_bytes});
  }

  WEFT_DEVICE void store(const Rect& where, int number, const Pack& pack) const {
    const Output& out = courier_.out();
    const int byte = byte_of(number);
    store_in_row(out.at(where.row + shares_.row.quotient(number), where.column), byte, pack,
                 bytes_from(byte), out);
  }

  Courier<Team>& courier_;
  PacketPost<Team> post_;
  const PacketShares& shares_;
  Parcel tile_;
  Extent extent_;
  int packs_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
