#pragma once

#include <type_traits>

#include "weft/device/view.hpp"
#include "weft/epilogues.hpp"

// The device API's kernels. Each is compiled for the CPU, and again for the GPU.

namespace bench {

/// Calls `use` with the communicator's back end as a constant.
template <class Use>
decltype(auto) with_backend([[maybe_unused]] const weft::Communicator& comm, const Use& use) {
  using enum weft::Backend;
#ifdef WEFT_WITH_CUDA
  if (comm.device().backend == cuda) return use(std::integral_constant<weft::Backend, cuda>{});
#elif defined(WEFT_WITH_HIP)
  if (comm.device().backend == hip) return use(std::integral_constant<weft::Backend, hip>{});
#endif
  return use(std::integral_constant<weft::Backend, cpu>{});
}

/// Each rank puts a matrix to the next one, or gets it from there, in tiles of this width.
struct TileMove {
  static constexpr int row_bytes = 256;

  weft::device::SymmetricView<std::byte> from;
  weft::device::SymmetricView<std::byte> to;
  bool puts;
};

template <weft::Backend>
void move_tiles(const TileMove& move, weft::Communicator& comm, weft::Stream stream);

/// That of examples/device/expert.hpp.
template <weft::Backend>
weft::CustomEpilogue expert_epilogue(const float* gates, const float* bias,
                                     const weft::Communicator& comm);

}  // namespace bench
