#include "bench/kernels.hpp"
#include "examples/device/expert.hpp"

template <>
weft::CustomEpilogue bench::expert_epilogue<weft::device::this_backend>(
    const float* gates, const float* bias, const weft::Communicator& comm) {
  return weft::device::make_epilogue(Expert{gates, bias}, comm);
}
