#pragma once

#include "weft/mpi.hpp"

namespace test {

/// All ranks, with default settings.
weft::Communicator& world();
/// All ranks, with two teams each, so that teams take many turns on small problems.
weft::Communicator& two_teams();

inline int rank() { return world().rank(); }
inline int ranks() { return world().size(); }
inline bool on_gpu() { return world().device().backend != weft::Backend::cpu; }
bool on_one_host();
inline bool maps(int peer) { return world().path_to(peer) == weft::Path::direct; }
/// Whether ranks go through host memory, though they may be alone on their hosts.
bool through_host();

/// A number that differs for each call of this function, and is the same on all ranks,
/// also if they are threads.
int next_call();
/// Delays a different rank for each call.
void skew(int call);

}  // namespace test

#define NEEDS_GPU() \
  if (!test::on_gpu()) GTEST_SKIP() << "needs a GPU"

#define NEEDS_ONE_HOST() \
  if (!test::on_one_host()) GTEST_SKIP() << "is about the protocols within a host"

#define NEEDS_PEERS() \
  if (test::ranks() == 1) GTEST_SKIP() << "needs two ranks or more"
