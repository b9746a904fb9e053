"""Times a training step that is mostly communication, under DDP and FSDP2, with all ranks on GPU 0.

Usage: weftrun [--nccl] -n RANKS python3 bench/torch_step.py NEW_FILE

The ranks meet through the file. A figure is the median of five samples, each of the slowest rank.
"""

import json
import os
import statistics
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

LAYERS = 8
WIDTH = 4096
BATCH = 16
STEPS = 10
SAMPLES = 5


def layers() -> torch.nn.Sequential:
    return torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))


def sharded() -> torch.nn.Sequential:
    model = layers()
    for module in [*model, model]:
        fully_shard(module)
    return model


def milliseconds(model: torch.nn.Module) -> float:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(BATCH, WIDTH)
    samples: list[float] = []
    for _ in range(1 + SAMPLES):
        dist.barrier()
        start = time.perf_counter()
        for _ in range(STEPS):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()
        elapsed = torch.tensor(time.perf_counter() - start)
        dist.all_reduce(elapsed, dist.ReduceOp.MAX)
        samples.append(elapsed.item())
    return round(statistics.median(samples[1:]) * 1000 / STEPS, 2)


def main() -> None:
    rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    device = torch.device("cuda", 0)
    torch.cuda.set_device(device)
    dist.init_process_group(
        "nccl", f"file://{sys.argv[1]}", rank=rank, world_size=size, device_id=device
    )
    torch.set_default_device(device)
    ddp = torch.nn.parallel.DistributedDataParallel(layers(), gradient_as_bucket_view=True)
    times = {"ranks": size, "ddp_ms": milliseconds(ddp), "fsdp2_ms": milliseconds(sharded())}
    if rank == 0:
        print(json.dumps(times))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
