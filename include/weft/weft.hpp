#pragma once

// The whole host API except from_mpi, which is in weft/mpi.hpp.

#include "weft/collectives.hpp"
#include "weft/communicator.hpp"
#include "weft/connect.hpp"
#include "weft/devices.hpp"
#include "weft/error.hpp"
#include "weft/gemm.hpp"
#include "weft/group.hpp"
#include "weft/messages.hpp"
