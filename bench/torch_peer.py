"""Times the all-reduce of PyTorch's symmetric memory: after a bf16 matmul, or alone on fp32.

Usage: weftrun -n RANKS python3 bench/torch_peer.py MxNxK
       weftrun -n RANKS python3 bench/torch_peer.py [-b MIN] [-e MAX] [-f FACTOR]

The method is weft-bench's: graph replay, the slowest rank, the median of five samples.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric
from mpi4py import MPI

PRODUCT_CALLS = 12
MOST_CALLS = 300
BYTES_PER_SAMPLE = 256 << 20
SAMPLES = 5
ALIGNMENT = 16  # PyTorch's kernels refuse some sizes that are not multiples of this.


def microseconds(work: Callable[[], object], calls: int) -> float:
    work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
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
    return statistics.median(samples) * 1000 / calls


def race(source: Callable[[], torch.Tensor], calls: int) -> dict[str, float]:
    group = dist.group.WORLD.group_name

    def timed(all_reduce: Callable[[torch.Tensor, str, str], object]) -> float:
        return microseconds(lambda: all_reduce(source(), "sum", group), calls)

    return {
        "torch_two_shot": timed(torch.ops.symm_mem.two_shot_all_reduce_),
        "torch_one_shot": timed(torch.ops.symm_mem.one_shot_all_reduce),
    }


def symmetric_zeros(count: int, dtype: torch.dtype) -> torch.Tensor:
    tensor = symmetric.empty(count, dtype=dtype, device="cuda")
    symmetric.rendezvous(tensor, dist.group.WORLD.group_name)
    return tensor.zero_()


def measure_product(shape: str, ranks: int) -> Iterator[dict[str, object]]:
    m, n, k = (int(extent) for extent in shape.lower().split("x"))
    a = torch.randn(m, k // ranks, dtype=torch.bfloat16, device="cuda")
    weights = torch.randn(n, k // ranks, dtype=torch.bfloat16, device="cuda")
    out = symmetric_zeros(m * n, torch.bfloat16).view(m, n)
    peers = race(lambda: torch.mm(a, weights.T, out=out), PRODUCT_CALLS)
    yield {"op": "gemm_all_reduce", "ranks": ranks, "shape": shape, "peers": peers}


def measure_sizes(first: int, last: int, factor: int, ranks: int) -> Iterator[dict[str, object]]:
    # Zeros, because sums in place would overflow.
    memory = symmetric_zeros(max(last, ALIGNMENT) // 4, torch.float32)

    def measure(size: int) -> dict[str, float]:
        part = memory[: size // 4]
        return race(lambda: part, max(2, min(MOST_CALLS, BYTES_PER_SAMPLE // size)))

    size = max(first, 1)
    while size <= last:
        if size % ALIGNMENT == 0:
            yield {"op": "all_reduce", "ranks": ranks, "bytes": size, "peers": measure(size)}
        size *= factor


def parse_size(text: str) -> int:
    number = text.upper().removesuffix("B").removesuffix("I")
    shift = {"K": 10, "M": 20, "G": 30}.get(number[-1:], 0)
    return int(number[:-1] if shift else number) << shift


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", nargs="?", help="the whole product, MxNxK")
    parser.add_argument("-b", "--minbytes", type=parse_size, default="1K")
    parser.add_argument("-e", "--maxbytes", type=parse_size, default="64M")
    parser.add_argument("-f", "--stepfactor", type=int, default=2)
    args = parser.parse_args()
    if args.stepfactor < 2:
        parser.error("--stepfactor must be 2 or more")

    rank, ranks = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
    os.environ.setdefault("TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES", "1")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.cuda.set_device(rank % torch.cuda.device_count())
    with tempfile.TemporaryDirectory() as folder:
        store = f"file://{MPI.COMM_WORLD.bcast(folder)}/store"
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=ranks)
        if args.shape:
            lines = measure_product(args.shape, ranks)
        else:
            lines = measure_sizes(args.minbytes, args.maxbytes, args.stepfactor, ranks)
        for line in lines:
            if rank == 0:
                print(json.dumps(line), flush=True)
        dist.destroy_process_group()
        MPI.COMM_WORLD.Barrier()


if __name__ == "__main__":
    main()
