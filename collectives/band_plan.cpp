#include "collectives/band_plan.hpp"

#include <algorithm>
#include <limits>

namespace weft {

namespace {

Index length_for(const Lines& lines, Index bands) {
  const Index shortest = ceil_div(least_band_bytes, lines.bytes_each);
  Index length = round_up(std::max(ceil_div(lines.count, bands), shortest), lines.grain);
  for (const Index multiple : {lines.grain, band_row_multiple, Index{1}}) {
    if (length > lines.fitting && lines.fitting >= multiple) {
      length = lines.fitting / multiple * multiple;
    }
  }
  return std::clamp<Index>(lines.count, 1, length);
}

/// A band has few tiles, so how evenly they fill the teams matters. The last band's journey
/// overlaps with nothing, and is taken to last as long as its product.
Index quickest_length(const Machine& share, const Lines& lines) {
  Index quickest = 1;
  double best = std::numeric_limits<double>::infinity();
  for (const Index bands : {6, 7, 8, 9, 11, 13, 16}) {
    const Index length = length_for(lines, bands);
    const Index whole_bands = lines.count / length;
    const double time = static_cast<double>(whole_bands + 1) * lines.cycles(share, length) +
                        lines.cycles(share, lines.count % length);
    if (time >= best) continue;
    best = time;
    quickest = length;
  }
  return quickest;
}

}  // namespace

BandPlan plan_bands(const Machine& machine, const Lines& lines) {
  constexpr Index usual_bands = 12;
  BandPlan plan{length_for(lines, usual_bands), 1, machine.teams, machine.teams, false};
  plan.forks = plan.length < lines.count && machine.backend != Backend::cpu && machine.teams >= 4;
  if (plan.forks) {
    plan.carriers = std::max(machine.teams / 32 * 2, 2);
    Machine share = machine;
    share.teams = plan.multipliers = machine.teams - plan.carriers;
    if (lines.cycles) plan.length = quickest_length(share, lines);
  }
  plan.bands = std::max<Index>(ceil_div(lines.count, plan.length), 1);
  return plan;
}

}  // namespace weft
