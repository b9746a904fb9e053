#pragma once

#include "weft/device/custom_epilogue.hpp"

/// Adds an expert's own bias, and weighs the result by each token's gate for that expert.
struct Expert {
  const float* gates;
  const float* bias;

  WEFT_DEVICE float operator()(float value, weft::Index row, weft::Index column) const {
    return gates[row] * (value + bias[column]);
  }
};
