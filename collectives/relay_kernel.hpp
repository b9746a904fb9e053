#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "collectives/reducers.hpp"
#include "collectives/relay_job.hpp"
#include "weft/device/channel.hpp"
#include "weft/device/lines.hpp"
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
        channel_(team, index, job.peers, job.peers.segments) {}

  WEFT_DEVICE void run() {
    channel_.open();
    channel_.begin_call(job_.signature);
    const Counts before = counts_of(index_);
    channel_.settle();
    if (job_.posting_count > 0 && !channel_.failed()) post(before);
    const bool awaited = await(before);
    if (job_.meets) meet(awaited);
    WEFT_NO_UNROLL
    for (int i = 0; i < job_.haul_count && !channel_.failed(); ++i) {
      // Half the crews go backwards, so that a bus carries reads and writes at once.
      carry(job_.hauls[(crew_number() + job_.peers.rank) % 2 == 0 ? i : job_.haul_count - 1 - i]);
    }
    channel_.close();
  }

 private:
  /// A piece of a fold's terms.
  struct TermList {
    const Haul& haul;
    int row;
    int byte;

    [[nodiscard]] WEFT_DEVICE std::size_t size() const { return haul.terms; }
    [[nodiscard]] WEFT_DEVICE bool are_aligned() const {
      const Rows others = Rows{haul.from.data, haul.from.pitch}.from(row, byte);
      return Rows{others.data, haul.from.step}.aligned() &&
             Rows{haul.own.data, haul.own.pitch}.from(row, byte).starts_aligned();
    }
    WEFT_DEVICE Rows operator[](std::size_t i) const {
      const bool is_own = static_cast<int>(i) == haul.own_term;
      const Rows all = is_own ? Rows{haul.own.data, haul.own.pitch}
                              : Rows{haul.from.data + i * haul.from.step, haul.from.pitch};
      return all.from(row, byte);
    }
  };

  /// How many orders each proxy has been given.
  using Counts = std::array<std::uint32_t, most_proxies>;

  /// Each team has its own copy, so that none reads what another is raising.
  [[nodiscard]] WEFT_DEVICE Counts& counts_of(int team) const {
    return *reinterpret_cast<Counts*>(job_.peers.home + Mailboxes::orders_offset(team));
  }

  [[nodiscard]] WEFT_DEVICE int crew_number() const { return team_.lane() / Crew<Team>::lanes; }

  WEFT_DEVICE void post(const Counts& before) const {
    Counts after = before;
    for (int proxy = 0; proxy < most_proxies; ++proxy) after[proxy] += job_.dealings[proxy].orders;
    if (index_ == 0) {
      share_out(team_, job_.posting_count, [&](int i) {
        const auto& [message, kind, proxy, number] = job_.postings[i];
        const Range range = message.range();
        job_.desks[proxy].orders[(before[proxy] + number) % Desk::most_orders] = {
            message.data + range.first, range.count, message.signature,
            static_cast<std::uint16_t>(message.peer), kind};
      });
      team_.sync();
      share_out(team_, most_proxies, [&](int proxy) {
        if (after[proxy] != before[proxy]) store_release(&job_.desks[proxy].posted, after[proxy]);
      });
    }
    // A team also keeps the copies of those that this launch lacks.
    share_out(team_, ceil_div(job_.peers.mailboxes.teams - index_, job_.teams),
              [&](int i) { counts_of(index_ + i * job_.teams) = after; });
  }

  /// A wait for a proxy shows as one for this rank itself. Says whether there was any.
  WEFT_DEVICE bool await(const Counts& before) {
    bool any = false;
    for (int proxy = 0; proxy < most_proxies; ++proxy) {
      const auto [orders, left_open] = job_.dealings[proxy];
      if (left_open == RelayJob::no_wait) continue;
      any = true;
      if (team_.lane() != 0) continue;
      channel_.receive([&, wanted = before[proxy] + orders - left_open] {
        const auto ahead =
            static_cast<std::int32_t>(load_acquire(&job_.desks[proxy].done) - wanted);
        return ahead >= 0 ? 0 : only(job_.peers.rank);
      });
    }
    if (any) channel_.settle();
    return any;
  }

  /// A light round shows what earlier kernels did; only a fenced one passes on what this one has
  /// awaited. Their letters are alike, and there are no packets across hosts, so neighbours may
  /// differ.
  WEFT_DEVICE void meet(bool awaited) {
    if (awaited) return channel_.exchange();
    channel_.greet();
    channel_.await_greetings();
    channel_.part();
  }

  /// Its pieces are dealt to the crews of all teams, each haul's from another crew on.
  WEFT_DEVICE void carry(const Haul& haul) const {
    const int on_gpu = haul.kind == Haul::copy ? 4 << 10 : 2 << 10;
    const int most = Team::lanes == 1 ? 128 << 10 : on_gpu;
    const int per_row = ceil_div(haul.bytes, most);
    const int rows = std::max(most / haul.bytes, 1);
    const int pieces = ceil_div(haul.rows, rows) * per_row;
    const int crews = job_.teams * Crew<Team>::per_team;
    const int turn = static_cast<int>(&haul - job_.hauls.data()) * crews / job_.haul_count;
    WEFT_NO_UNROLL
    for (int piece = (crew_number() * job_.teams + index_ + turn) % crews; piece < pieces;
         piece += crews) {
      const int row = piece / per_row * rows;
      const int byte = piece % per_row * most;
      carry(haul, row, byte, {std::min(rows, haul.rows - row), std::min(most, haul.bytes - byte)});
    }
  }

  WEFT_DEVICE void carry(const Haul& haul, int row, int byte, Extent extent) const {
    const auto rows_of = [&](const Haul::Lines& lines) {
      return Rows{lines.data, lines.pitch}.from(row, byte);
    };
    switch (haul.kind) {
      case Haul::copy: return copy_rows(crew_, rows_of(haul.from), extent, rows_of(haul.to));
      case Haul::fold: {
        const std::array<Rows, 2> to{rows_of(haul.to), rows_of({haul.also, haul.to.pitch, 0})};
        return fold({haul, row, byte}, extent, {to.data(), haul.also != nullptr ? 2U : 1U});
      }
      case Haul::scale:
        *reinterpret_cast<std::uint64_t*>(haul.to.data) = wide_scale(job_.scale);
        return;
      default: return move_elements(haul, row, byte / haul.element_bytes, extent);
    }
  }

  WEFT_DEVICE void fold(const TermList& terms, Extent extent, std::span<const Rows> to) const {
    const Haul& haul = terms.haul;
    const auto with_reducer = [&](const auto& action) WEFT_INLINED {
      return visit(job_.type, [&](auto tag) WEFT_INLINED {
        return action(Reducer<decltype(tag)>{haul.op, haul.scales, haul.divisor});
      });
    };
    if constexpr (Team::lanes == 1) {
      with_reducer([&](const auto& reducer) { reduce_rows(crew_, reducer, terms, extent, to); });
    } else if (extent.rows == 1 && extent.whole_packs() && terms.are_aligned() &&
               to[0].starts_aligned()) {
      with_reducer([&](const auto& reducer) WEFT_INLINED {
        reduce_line<2>(
            crew_, reducer, haul.terms, [&](int i) { return terms[i].data; }, extent.bytes,
            static_cast<int>(to.size()), [&](int i) { return LineEnd{to[i].data, false}; });
      });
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
};

}  // namespace weft::device::inline WEFT_PLATFORM
