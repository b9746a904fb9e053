#pragma once

#include "weft/device/gemm/hopper/wgmma.hpp"
#include "weft/types.hpp"

// The ways in which a multiplier can go through a stage. Each is a short loop of its own.

namespace weft::device::inline nvidia::hopper {

inline constexpr int width_step = 32;
inline constexpr int height_step = 8;

/// An instruction has 64 rows and a choice of widths. Usually a multiplier takes 64 of a tile's
/// rows. If it is *swapped*, it computes the transpose of 128 of a tile's 256 columns instead, in
/// two halves, so that a tile of 72 to 120 rows costs no more than its rows.
struct Step {
  Type operands;
  Major a;
  Major b;
  bool swapped;
  int width;

  friend constexpr bool operator==(const Step&, const Step&) = default;
};

inline constexpr int usual_steps = 64;
inline constexpr int swapped_steps = 28;

constexpr Step step_with(int number) {
  const bool swapped = number >= usual_steps;
  return {number % 2 == 0 ? Type::bf16 : Type::fp16,
          swapped || number / 4 % 2 == 0 ? Major::k : Major::mn,
          number / 2 % 2 == 0 ? Major::k : Major::mn, swapped,
          swapped ? box_side + ((number - usual_steps) / 4 + 1) * height_step
                  : (number / 8 + 1) * width_step};
}

constexpr int number_of(const Step& step) {
  int number = 0;
  while (number < usual_steps + swapped_steps && step_with(number) != step) ++number;
  return number;
}

}  // namespace weft::device::inline nvidia::hopper
