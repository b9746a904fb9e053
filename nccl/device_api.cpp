// The host's side of NCCL's device API. Its kernels are compiled against NCCL's own structures, so
// only the questions about ranks have answers: a rank's kernels reach no memory but its own.

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/handles.hpp"

namespace weft::nccl {

namespace {

/// Empty if the handle is wrong.
Team world_of(std::string_view function, const Comm* handle) {
  Team world{};
  guarded(function, [&] { world = find(handle)->world(); });
  return world;
}

int distance_to(const Team& team, int rank) { return (rank - team.rank) * team.stride; }

Result refuse(std::string_view function) {
  return report(function, Error(ErrorCode::unsupported,
                                "Weft does not have NCCL's device API; use the host's calls"));
}

}  // namespace

Team ncclTeamWorld(Comm* handle) { return world_of(__func__, handle); }
Team ncclTeamRail(Comm* handle) { return world_of(__func__, handle); }
Team ncclTeamLsa(Comm* /*handle*/) { return {.size = 1, .rank = 0, .stride = 1}; }

int ncclTeamRankToWorld(Comm* handle, Team team, int rank) {
  return world_of(__func__, handle).rank + distance_to(team, rank);
}

int ncclTeamRankToLsa(Comm* /*handle*/, Team team, int rank) { return distance_to(team, rank); }

Result ncclDevCommCreate(Comm*, const void*, void*) { return refuse(__func__); }
Result ncclDevCommDestroy(Comm*, const void*) { return refuse(__func__); }
Result ncclLsaBarrierCreateRequirement(Team, int, void*, void*) { return refuse(__func__); }
Result ncclGinBarrierCreateRequirement(Comm*, Team, int, void*, void*) { return refuse(__func__); }
Result ncclLLA2ACreateRequirement(int, int, void*, void*) { return refuse(__func__); }

int ncclLLA2ACalcSlots(int, int) {
  refuse(__func__);
  return 0;
}

}  // namespace weft::nccl
