#pragma once

#include "tests/kernels/jobs.hpp"
#include "weft/device.hpp"

namespace test {

inline namespace WEFT_PLATFORM {

/// Each job has a specialisation.
template <class Job>
struct Kernel;

/// Calls `visit(tile)` for a group's share of tiles whose shape is not a constant.
template <class Group, class Visit>
WEFT_DEVICE void for_each_tile(const Group& group, weft::Shape whole, weft::Shape tile,
                               const Visit& visit) {
  const Index across = weft::ceil_div(whole.columns, tile.columns);
  const Index tiles = weft::ceil_div(whole.rows, tile.rows) * across;
  for (Index i = group.index(); i < tiles; i += group.count()) {
    visit(weft::Rect{i / across * tile.rows, i % across * tile.columns, tile.rows, tile.columns});
  }
}

}  // namespace WEFT_PLATFORM

template <weft::Backend, class Job>
void launch_for(const Job& job, weft::Communicator& comm, weft::Stream stream,
                std::optional<int> blocks) {
  weft::device::launch(Kernel<Job>{job}, comm, stream, blocks);
}

}  // namespace test

#define COMPILE_KERNEL(...)                                                                     \
  template void launch_for<weft::device::this_backend>(const __VA_ARGS__&, weft::Communicator&, \
                                                       weft::Stream, std::optional<int>)
