#include "collectives/convoy.hpp"

#include <algorithm>
#include <ranges>

#include "collectives/gemm_plan.hpp"
#include "collectives/trip_writer.hpp"

namespace weft {

Shape trip_shape(Shape block, Index bytes, int element_bytes) {
  if (block.empty()) return {1, 1};
  const Index most = bytes / element_bytes;
  if (block.columns <= most)
    return {even_piece(block.rows, most / block.columns, 1), block.columns};
  return {1, even_piece(block.columns, most, depot_alignment / element_bytes)};
}

// On the CPU, a message should still be in the cache when the proxy sends it.
Convoy::Convoy(detail::State& state, Stream stream, int teams)
    : terrain_{state.mesh->hosts(), state.rank(), state.depot},
      launcher_(state, stream),
      message_bytes_(state.machine.backend == Backend::cpu && state.spans_hosts()
                         ? state.mesh->network()->proxies() * (256 << 10)
                         : 2 << 20),
      teams_(teams) {}

void Convoy::add(Cargo cargo) {
  constexpr Index bytes_for_a_team = 16 << 10;
  const Hosts& hosts = terrain_.hosts;
  const Shape block = cargo.largest.empty() ? Shape{} : cargo.largest;
  const Shape each =
      trip_shape(block, trip_bytes(hosts, cargo.form, message_bytes_), cargo.element_bytes());
  const Index bytes =
      each.elements() * cargo.element_bytes() * (cargo.form == Cargo::whole ? 1 : hosts.ranks());
  const RelayLauncher::Context context{
      cargo.signature, static_cast<int>(std::min<Index>(ceil_div(bytes, bytes_for_a_team), teams_)),
      cargo.type, cargo.reduction.scale};
  const auto load = std::make_shared<const Load>(Load{std::move(cargo), context});

  const Index across = std::max<Index>(ceil_div(block.columns, each.columns), 1);
  const Index count = across * std::max<Index>(ceil_div(block.rows, each.rows), 1);
  for (Index i = 0; i < count; ++i) {
    while (std::ssize(underway_) == Depot::bays) take_turns();
    const Rect piece = all_of(each).moved(i / across * each.rows, i % across * each.columns);
    Trip trip =
        plan_trip(terrain_, load->cargo, intersect(piece, all_of(block)), trips_++ % Depot::bays);
    if (i == 0 && hosts.count() > 1) add_greetings(terrain_, trip);
    if (i == 0 && load->cargo.before) {
      launcher_.flush();
      load->cargo.before();
    }
    underway_.push_back({load, std::move(trip), i + 1 == count});
    take_turns();
  }
}

void Convoy::finish() {
  while (!underway_.empty()) take_turns();
  // Neighbours may still be reading the wire, which messages use without meeting them.
  if (terrain_.depot.wire_is_open && terrain_.hosts.neighbours(terrain_.rank).size() > 1) {
    launcher_.meet();
    launcher_.flush();
  }
}

void Convoy::take_turns() {
  if (terrain_.hosts.count() == 1) {
    launcher_.enter(underway_.back().load->context);
    launcher_.meet();
  }
  // Trips end in order, so that they leave their bays, and their cargoes are used, in order.
  for (Underway& underway : std::views::reverse(underway_)) {
    const bool is_oldest = &underway == &underway_.front();
    const bool would_end =
        std::none_of(underway.trip.begin() + static_cast<Index>(underway.next), underway.trip.end(),
                     [](const auto& step) { return std::holds_alternative<Wave>(step); });
    if (is_oldest || !would_end) advance(underway);
  }
  launcher_.pause();
  const Underway& oldest = underway_.front();
  if (oldest.next < oldest.trip.size()) return;
  launcher_.flush();
  if (oldest.is_last && oldest.load->cargo.after) oldest.load->cargo.after();
  underway_.pop_front();
}

void Convoy::advance(Underway& underway) {
  launcher_.enter(underway.load->context);
  launcher_.await(underway.ticket);
  while (underway.next < underway.trip.size()) {
    auto& step = underway.trip[underway.next++];
    if (const auto* haul = std::get_if<Haul>(&step)) {
      launcher_.haul(*haul);
    } else if (auto* posting = std::get_if<Posting>(&step)) {
      posting->message.signature = underway.load->context.signature;
      launcher_.post_in_stripes(*posting);
    } else if (std::holds_alternative<Meeting>(step)) {
      launcher_.meet();
    } else if (std::holds_alternative<Pause>(step)) {
      launcher_.pause();
    } else {
      break;
    }
  }
  underway.ticket = launcher_.ticket();
}

}  // namespace weft
