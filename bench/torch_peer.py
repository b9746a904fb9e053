"""Times a bf16 matmul followed by the all-reduce of PyTorch's symmetric memory.

Usage: weftrun -n RANKS python3 bench/torch_peer.py MxNxK

The method is weft-bench's: graph replay, the slowest rank, the median of five samples.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric
from mpi4py import MPI

CALLS = 12
SAMPLES = 5


def microseconds(work: Callable[[], object]) -> float:
    work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            work()
    samples: list[float] = []
    for _ in range(SAMPLES):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        MPI.COMM_WORLD.Barrier()
        graph.replay()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        samples.append(MPI.COMM_WORLD.allreduce(start.elapsed_time(stop), op=MPI.MAX))
    return statistics.median(samples) * 1000 / CALLS


def measure(m: int, n: int, k: int) -> dict[str, float]:
    group = dist.group.WORLD.group_name
    a = torch.randn(m, k, dtype=torch.bfloat16, device="cuda")
    weights = torch.randn(n, k, dtype=torch.bfloat16, device="cuda")
    out = symmetric.empty(m, n, dtype=torch.bfloat16, device="cuda")
    symmetric.rendezvous(out, group)

    def timed(all_reduce: Callable[[torch.Tensor, str, str], object]) -> float:
        return microseconds(lambda: all_reduce(torch.mm(a, weights.T, out=out), "sum", group))

    return {
        "torch_two_shot": timed(torch.ops.symm_mem.two_shot_all_reduce_),
        "torch_one_shot": timed(torch.ops.symm_mem.one_shot_all_reduce),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", help="the whole product, MxNxK")
    shape: str = parser.parse_args().shape
    m, n, k = (int(extent) for extent in shape.lower().split("x"))

    rank, ranks = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
    os.environ.setdefault("TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES", "1")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.cuda.set_device(rank % torch.cuda.device_count())
    with tempfile.TemporaryDirectory() as folder:
        store = f"file://{MPI.COMM_WORLD.bcast(folder)}/store"
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=ranks)
        peers = measure(m, n, k // ranks)
        dist.destroy_process_group()
        MPI.COMM_WORLD.Barrier()
    if rank == 0:
        print(json.dumps({"op": "gemm_all_reduce", "ranks": ranks, "shape": shape, "peers": peers}))


if __name__ == "__main__":
    main()
