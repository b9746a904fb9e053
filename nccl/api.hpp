#pragma once

#include <cstddef>

#include "nccl/abi.hpp"
#include "weft/export.hpp"

// All that the library exports. The build reads this list for front.cpp, so name every parameter.

namespace weft::nccl {
extern "C" {

WEFT_API Result ncclGetVersion(int* version);
WEFT_API const char* ncclGetErrorString(Result result);
WEFT_API const char* ncclGetLastError(Comm* handle);
WEFT_API void ncclResetDebugInit();
WEFT_API void ncclResetDebugInitInternal();

WEFT_API Result ncclGetUniqueId(UniqueId* id);
WEFT_API Result ncclCommInitRank(Comm** made, int size, UniqueId id, int rank);
WEFT_API Result ncclCommInitRankConfig(Comm** made, int size, UniqueId id, int rank,
                                       const Config* config);
WEFT_API Result ncclCommInitRankScalable(Comm** made, int size, int rank, int id_count,
                                         const UniqueId* ids, const Config* config);
WEFT_API Result ncclCommInitAll(Comm** made, int size, const int* devices);
WEFT_API Result ncclCommSplit(Comm* handle, int colour, int key, Comm** made, const Config* config);
WEFT_API Result ncclCommShrink(Comm* handle, const int* excluded, int count, Comm** made,
                               const Config* config, int flags);

WEFT_API Result ncclCommCount(Comm* handle, int* size);
WEFT_API Result ncclCommUserRank(Comm* handle, int* rank);
WEFT_API Result ncclCommCuDevice(Comm* handle, int* device);
WEFT_API Result ncclCommGetAsyncError(Comm* handle, Result* state);
WEFT_API Result ncclCommFinalize(Comm* handle);
WEFT_API Result ncclCommDestroy(Comm* handle);
WEFT_API Result ncclCommAbort(Comm* handle);
WEFT_API Result ncclCommRevoke(Comm* handle, int flags);

WEFT_API Result ncclMemAlloc(void** memory, std::size_t bytes);
WEFT_API Result ncclMemFree(void* memory);
WEFT_API Result ncclCommRegister(Comm* handle, void* start, std::size_t bytes, Window** made);
WEFT_API Result ncclCommDeregister(Comm* handle, Window* window);
WEFT_API Result ncclCommWindowRegister(Comm* handle, void* start, std::size_t bytes, Window** made,
                                       int flags);
WEFT_API Result ncclCommWindowDeregister(Comm* handle, Window* window);

WEFT_API Result ncclRedOpCreatePreMulSum(RedOp* made, const void* scale, DataType type,
                                         Residence residence, Comm* handle);
WEFT_API Result ncclRedOpDestroy(RedOp op, Comm* handle);

WEFT_API Result ncclAllReduce(const void* in, void* out, std::size_t count, DataType type, RedOp op,
                              Comm* handle, StreamHandle stream);
WEFT_API Result ncclReduce(const void* in, void* out, std::size_t count, DataType type, RedOp op,
                           int root, Comm* handle, StreamHandle stream);
WEFT_API Result ncclReduceScatter(const void* in, void* out, std::size_t count, DataType type,
                                  RedOp op, Comm* handle, StreamHandle stream);
WEFT_API Result ncclAllGather(const void* in, void* out, std::size_t count, DataType type,
                              Comm* handle, StreamHandle stream);
WEFT_API Result ncclAlltoAll(const void* in, void* out, std::size_t count, DataType type,
                             Comm* handle, StreamHandle stream);
WEFT_API Result ncclBroadcast(const void* in, void* out, std::size_t count, DataType type, int root,
                              Comm* handle, StreamHandle stream);
WEFT_API Result ncclBcast(void* data, std::size_t count, DataType type, int root, Comm* handle,
                          StreamHandle stream);
WEFT_API Result ncclGather(const void* in, void* out, std::size_t count, DataType type, int root,
                           Comm* handle, StreamHandle stream);
WEFT_API Result ncclScatter(const void* in, void* out, std::size_t count, DataType type, int root,
                            Comm* handle, StreamHandle stream);
WEFT_API Result ncclSend(const void* in, std::size_t count, DataType type, int peer, Comm* handle,
                         StreamHandle stream);
WEFT_API Result ncclRecv(void* out, std::size_t count, DataType type, int peer, Comm* handle,
                         StreamHandle stream);

WEFT_API Result ncclGroupStart();
WEFT_API Result ncclGroupEnd();
WEFT_API Result ncclGroupSimulateEnd(void* estimate);

WEFT_API Team ncclTeamWorld(Comm* handle);
WEFT_API Team ncclTeamLsa(Comm* handle);
WEFT_API Team ncclTeamRail(Comm* handle);
WEFT_API int ncclTeamRankToWorld(Comm* handle, Team team, int rank);
WEFT_API int ncclTeamRankToLsa(Comm* handle, Team team, int rank);
WEFT_API Result ncclDevCommCreate(Comm* handle, const void* needs, void* made);
WEFT_API Result ncclDevCommDestroy(Comm* handle, const void* made);
WEFT_API Result ncclLsaBarrierCreateRequirement(Team team, int count, void* made, void* needs);
WEFT_API Result ncclGinBarrierCreateRequirement(Comm* handle, Team team, int count, void* made,
                                                void* needs);
WEFT_API Result ncclLLA2ACreateRequirement(int blocks, int slots, void* made, void* needs);
WEFT_API int ncclLLA2ACalcSlots(int count, int element_bytes);
}
}  // namespace weft::nccl
