#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/far_put.hpp"
#include "weft/device/group.hpp"
#include "weft/device/muster.hpp"
#include "weft/device/output.hpp"
#include "weft/device/signals.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The receiving side of put_ring.hpp: a block that does what far ranks' notes say, until each has
/// said farewell or this rank has failed. It needs no Vigil, because the kernel's last block waits
/// for it under one.
template <LaneTeam Team>
class Porter {
  enum class Ring : std::uint8_t { closed, empty, ready };

 public:
  /// By rank.
  struct Shared {
    std::array<std::uint32_t, PutDesk::most_ranks> taken;
    std::array<Ring, PutDesk::most_ranks> rings;
  };

  WEFT_DEVICE Porter(Team team, const LaunchJob& job, Shared& shared)
      : team_(team), job_(job), peers_(job.exchange.peers), shared_(shared) {}

  WEFT_DEVICE void run() {
    open();
    for (std::uint32_t spins = 0; open_rings_ > 0;) {
      if (team_.any(team_.lane() == Team::lanes - 1 && has_failed(peers_))) return;
      if (!look()) {
        relax(++spins);
        continue;
      }
      spins = 0;
      WEFT_NO_UNROLL
      for (int rank = 0; rank < job_.ranks; ++rank) {
        if (shared_.rings[rank] == Ring::ready) take_note(rank);
      }
    }
  }

 private:
  WEFT_DEVICE void open() {
    if (team_.lane() == 0 && !has_failed(peers_)) {
      job_.desk->signature = job_.exchange.signature;
      store_release(&job_.desk->kernels, load_relaxed(&job_.desk->kernels) + 1);
    }
    share_out(team_, job_.ranks, [&](int rank) {
      const PutRing* const ring = job_.contacts[rank].incoming;
      shared_.rings[rank] = ring != nullptr ? Ring::empty : Ring::closed;
      if (ring != nullptr) shared_.taken[rank] = load_relaxed(&ring->taken);
    });
  }

  /// Says whether any ring is ready.
  [[nodiscard]] WEFT_DEVICE bool look() const {
    bool found = false;
    share_out(team_, job_.ranks, [&](int rank) {
      if (shared_.rings[rank] == Ring::closed) return;
      const std::uint32_t next = shared_.taken[rank];
      const bool is_ready = load_acquire(&job_.contacts[rank].incoming->stamp(next)) == next + 1;
      shared_.rings[rank] = is_ready ? Ring::ready : Ring::empty;
      found |= is_ready;
    });
    return team_.any(found);
  }

  WEFT_DEVICE void take_note(int rank) {
    Contact& contact = job_.contacts[rank];
    std::byte* const slot = slot_of(*contact.incoming, shared_.taken[rank], job_);
    const PutNote note = *reinterpret_cast<const PutNote*>(slot);
    if (note.data_bytes() > 0) {
      const Rows rows{slot + sizeof(PutNote), Index{note.columns} * note.element_bytes};
      store_output(team_, {rows, {0, 0, note.rows, note.columns}},
                   {peers_.translate(note.to, peers_.rank),
                    note.row_pitch,
                    note.column_pitch,
                    note.element_bytes,
                    false,
                    {}});
    }
    if (note.kind == PutNote::farewell) --open_rings_;
    team_.sync();
    if (team_.lane() != 0) return;
    if (note.signal.valid()) update_signal(peers_, peers_.rank, note);
    store_release(&contact.incoming->taken, ++shared_.taken[rank]);
    if (note.kind == PutNote::barrier) add_on_device(&tally_of(peers_).delivered[note.value], 1);
    if (note.kind == PutNote::farewell) {
      shared_.rings[rank] = Ring::closed;
      add_on_device(&contact.has_left, 1);
    }
  }

  Team team_;
  const LaunchJob& job_;
  const Peers& peers_;
  Shared& shared_;
  int open_rings_ = job_.far_ranks;
};

/// For a kernel's last block: says farewell, and waits until the far ranks have taken all notes and
/// the porter has taken theirs.
template <AnyBlock Block>
WEFT_OUT_OF_LINE void part_with_far_ranks(Block block) {
  post_to_far_ranks(block, {.kind = PutNote::farewell});
  share_out(block, block.ranks(), [&](int rank) {
    if (!block.is_far(rank)) return;
    Contact& contact = block.job().contacts[rank];
    const std::uint32_t notes = load_on_device(&contact.numbered);
    const bool has_parted = block.await(only(block.place_of(rank)), notes, [&] {
      return load_on_device(&contact.has_left) != 0 &&
             load_acquire(&contact.outgoing->taken) == notes;
    });
    if (has_parted) contact.has_left = 0;
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
