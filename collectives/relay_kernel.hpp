#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "collectives/reducers.hpp"
#include "collectives/relay_job.hpp"
#include "weft/device/channel.hpp"
#include "weft/device/output.hpp"
#include "weft/device/reduce.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A team's part in a RelayJob. A kernel's end is the only barrier among its teams: whatever is
/// posted, or shown to neighbours by meeting them, was made by an earlier kernel.
template <LaneTeam Team>
class Relay {
 public:
  WEFT_DEVICE Relay(Team team, int index, const RelayJob& job)
      : team_(team),
        crew_(team),
        index_(index),
        job_(job),
        channel_(team, index, job.peers, job.peers.segments),
        next_piece_(team.lane() / Crew<Team>::lanes * job.teams + index) {}

  WEFT_DEVICE void run() {
    channel_.open();
    channel_.begin_call(job_.signature);
    const std::uint32_t posted = post();
    if (job_.left_open != RelayJob::no_wait) await(posted - job_.left_open);
    if (job_.meets) channel_.exchange();
    WEFT_NO_UNROLL
    for (int i = 0; i < job_.haul_count && !channel_.failed(); ++i) carry(job_.hauls[i]);
    channel_.close();
  }

 private:
  /// A piece of a fold's terms.
  struct TermList {
    const Haul& haul;
    int row;
    int byte;

    [[nodiscard]] WEFT_DEVICE std::size_t size() const { return haul.terms; }
    WEFT_DEVICE Rows operator[](std::size_t i) const {
      const bool is_own = static_cast<int>(i) == haul.own_term;
      const Rows all = is_own ? Rows{haul.own.data, haul.own.pitch}
                              : Rows{haul.from.data + i * haul.from.step, haul.from.pitch};
      return all.from(row, byte);
    }
  };

  /// Each team has its own copy of the count of orders, so that none reads what another is raising.
  /// It also keeps the copies of teams that this launch lacks.
  WEFT_DEVICE std::uint32_t post() {
    const auto count_of = [&](int team) {
      return reinterpret_cast<std::uint32_t*>(job_.peers.home + Mailboxes::orders_offset(team));
    };
    const std::uint32_t before = *count_of(index_);
    const std::uint32_t after = before + job_.posting_count;
    channel_.settle();
    if (after == before || channel_.failed()) return after;
    if (index_ == 0) {
      share_out(team_, job_.posting_count, [&](int i) {
        const auto& [message, kind] = job_.postings[i];
        const Range range = message.range();
        job_.desk->orders[(before + i) % Desk::most_orders] = {
            message.data + range.first, range.count, message.signature,
            static_cast<std::uint16_t>(message.peer), kind};
      });
      team_.sync();
      if (team_.lane() == 0) store_release(&job_.desk->posted, after);
    }
    share_out(team_, ceil_div(job_.peers.mailboxes.teams - index_, job_.teams),
              [&](int i) { *count_of(index_ + i * job_.teams) = after; });
    return after;
  }

  WEFT_DEVICE void await(std::uint32_t orders) {
    if (team_.lane() == 0) {
      channel_.receive([&] {
        const auto ahead = static_cast<std::int32_t>(load_acquire(&job_.desk->done) - orders);
        return ahead >= 0 ? 0 : only(job_.peers.rank);
      });
    }
    channel_.settle();
  }

  /// The pieces of all hauls are dealt to the crews of all teams.
  WEFT_DEVICE void carry(const Haul& haul) {
    const int on_gpu = haul.kind == Haul::copy ? 4 << 10 : 1 << 10;
    const int most = Team::lanes == 1 ? 128 << 10 : on_gpu;
    const int per_row = ceil_div(haul.bytes, most);
    const int rows = std::max(most / haul.bytes, 1);
    const int pieces = ceil_div(haul.rows, rows) * per_row;
    WEFT_NO_UNROLL
    for (; next_piece_ < pieces; next_piece_ += job_.teams * Crew<Team>::per_team) {
      const int row = next_piece_ / per_row * rows;
      const int byte = next_piece_ % per_row * most;
      carry(haul, row, byte, {std::min(rows, haul.rows - row), std::min(most, haul.bytes - byte)});
    }
    next_piece_ -= pieces;
  }

  WEFT_DEVICE void carry(const Haul& haul, int row, int byte, Extent extent) const {
    const auto rows_of = [&](const Haul::Lines& lines) {
      return Rows{lines.data, lines.pitch}.from(row, byte);
    };
    switch (haul.kind) {
      case Haul::copy: return copy_rows(crew_, rows_of(haul.from), extent, rows_of(haul.to));
      case Haul::fold: return fold({haul, row, byte}, extent, {rows_of(haul.to)});
      case Haul::scale:
        *reinterpret_cast<std::uint64_t*>(haul.to.data) = wide_scale(job_.scale);
        return;
      default: return move_elements(haul, row, byte / haul.element_bytes, extent);
    }
  }

  WEFT_DEVICE void fold(const TermList& terms, Extent extent, const std::array<Rows, 1>& to) const {
    const Haul& haul = terms.haul;
    const auto with_reducer = [&](const auto& action) WEFT_INLINED {
      return visit(job_.type, [&](auto tag) WEFT_INLINED {
        return action(Reducer<decltype(tag)>{haul.op, haul.scales, haul.divisor});
      });
    };
    if constexpr (Team::lanes == 1) {
      with_reducer([&](const auto& reducer) { reduce_rows(crew_, reducer, terms, extent, to); });
    } else {
      reduce_ragged_rows(crew_, with_reducer, terms, extent, to);
    }
  }

  WEFT_DEVICE void move_elements(const Haul& haul, int row, int column, Extent extent) const {
    const Output kind{nullptr, 0, 0, haul.element_bytes, haul.kind == Haul::accumulate, {}};
    const int columns = extent.bytes / haul.element_bytes;
    share_out(crew_, extent.rows * columns, [&](int i) {
      const auto element_of = [&](const Haul::Lines& lines) {
        return lines.data + (row + i / columns) * lines.pitch + (column + i % columns) * lines.step;
      };
      store_element(element_of(haul.from), element_of(haul.to), kind);
    });
  }

  Team team_;
  Crew<Team> crew_;
  int index_;
  const RelayJob& job_;
  Channel<Team> channel_;
  int next_piece_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
