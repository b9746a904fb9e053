#pragma once

// What users' kernels are written with, and launched by. A product's custom epilogue is apart, in
// weft/device/custom_epilogue.hpp.

#include "weft/device/barrier.hpp"
#include "weft/device/launch.hpp"
#include "weft/device/remote.hpp"
#include "weft/device/signals.hpp"
#include "weft/device/tile_access.hpp"
#include "weft/device/tile_collectives.hpp"
