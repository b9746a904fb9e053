"""Checks unmodified PyTorch on the drop-in, with all ranks on GPU 0. CI has no GPU to run it on.

Usage: weftrun --nccl -n RANKS python3 tests/nccl/torch_test.py NEW_FILE INIT ENDING

The ranks meet through the file. INIT is eager, lazy or nonblocking; ENDING is destroy, exit or
abort.
"""

import copy
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard
from torch.testing import assert_close

RANK = int(os.environ["OMPI_COMM_WORLD_RANK"])
SIZE = int(os.environ["OMPI_COMM_WORLD_SIZE"])
GPU = torch.device("cuda", 0)
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE


def data(rank: int, call: int, count: int = 100_003) -> torch.Tensor:
    """Whole numbers, whose sums are exact."""
    seeded = torch.Generator().manual_seed(1000 * call + rank)
    return torch.randint(-999, 999, (count,), generator=seeded).float().to(GPU)


def expect_same(actual: torch.Tensor, expected: torch.Tensor | int) -> None:
    assert_close(actual, expected, rtol=0, atol=0)


def expect_training_like_one_process(wrap: Callable[[torch.nn.Module], torch.nn.Module]) -> None:
    torch.manual_seed(0)
    shapes = [(301, 2048), (2048, 1027), (1027, 5)]
    parts = [part for shape in shapes for part in (torch.nn.Linear(*shape), torch.nn.Tanh())]
    alone = torch.nn.Sequential(*parts).double().to(GPU)
    parallel = wrap(copy.deepcopy(alone))
    batches = torch.randn(5, SIZE, 8, 301).double().to(GPU)
    for model, inputs in ((alone, batches), (parallel, batches[:, RANK])):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        for batch in inputs:
            optimizer.zero_grad()
            (model(batch) - batch[..., :5]).square().mean().backward()
            optimizer.step()
    for expected, actual in zip(alone.parameters(), parallel.parameters(), strict=True):
        whole = actual.full_tensor() if hasattr(actual, "full_tensor") else actual
        assert_close(whole, expected, rtol=0, atol=1e-12)


def check_ddp() -> None:
    expect_training_like_one_process(torch.nn.parallel.DistributedDataParallel)


def check_fsdp2() -> None:
    def shard(model: torch.nn.Module) -> torch.nn.Module:
        for module in [*list(model.children())[::2], model]:
            fully_shard(module)
        return model

    expect_training_like_one_process(shard)


def check_subgroups() -> None:
    for call, members in enumerate([range(0, SIZE, 2), range(1, SIZE)]):
        group = dist.new_group(list(members))
        if RANK in members:
            dist.all_reduce(tensor := data(RANK, call), group=group)
            expect_same(tensor, sum(data(rank, call) for rank in members))


def check_messages() -> None:
    received = data(RANK, 0)
    batch = [
        dist.P2POp(dist.isend, data(RANK, 3), NEXT),
        dist.P2POp(dist.irecv, received, PREVIOUS),
    ]
    for request in dist.batch_isend_irecv(batch):
        request.wait()
    expect_same(received, data(PREVIOUS, 3))
    if RANK == 0:
        dist.send(data(0, 4), 1)
    if RANK == 1:
        dist.recv(received, 0)
        expect_same(received, data(0, 4))


def check_uneven_all_to_all() -> None:
    def block(source: int, target: int) -> torch.Tensor:
        return data(source, 10 + target, 70_001 * ((source + 2 * target + 1) % 3))

    sent = [block(RANK, peer) for peer in range(SIZE)]
    expected = [block(peer, RANK) for peer in range(SIZE)]
    received = torch.zeros_like(torch.cat(expected))
    dist.all_to_all_single(received, torch.cat(sent), [*map(len, expected)], [*map(len, sent)])
    expect_same(received, torch.cat(expected))


def check_premultiplied_sums() -> None:
    for scale in (RANK + 2.0, torch.tensor([RANK + 2.0], device=GPU)):
        dist.all_reduce(tensor := data(RANK, 5), dist._make_nccl_premul_sum(scale))
        expect_same(tensor, sum((rank + 2) * data(rank, 5) for rank in range(SIZE)))


def replay_on_a_registered_pool(symmetric: bool) -> None:
    backend = dist.group.WORLD._get_backend(GPU)
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        tensor = torch.zeros(1 << 21, device=GPU)
    backend.register_mem_pool(pool, symm=symmetric)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        dist.all_reduce(tensor)
    for call in (6, 7):
        tensor.copy_(data(RANK, call, len(tensor)))
        graph.replay()
        expect_same(tensor, sum(data(rank, call, len(tensor)) for rank in range(SIZE)))
    backend.deregister_mem_pool(pool)


def check_graphs_on_registered_pools() -> None:
    for symmetric in (False, False, True):
        replay_on_a_registered_pool(symmetric)


def abort_two_stranded_groups() -> None:
    groups = [dist.new_group() for _ in range(2)]
    tensor = data(RANK, 8)
    for group in groups:
        dist.all_reduce(tensor, group=group)
    torch.cuda.synchronize()
    if RANK == 0:
        stranded = [dist.all_reduce(tensor, group=group, async_op=True) for group in groups]
        time.sleep(0.2)
        assert not any(work.is_completed() for work in stranded)
        for group in groups:
            start = time.monotonic()
            group._get_backend(GPU).abort()
            assert time.monotonic() - start < 1
    dist.barrier()
    dist.distributed_c10d._abort_process_group()


def main(meeting_file: str, init: str, ending: str) -> None:
    assert "/weft-nccl/" in Path("/proc/self/maps").read_text(), "the drop-in is not loaded"
    os.environ["TORCH_NCCL_USE_COMM_NONBLOCKING"] = str(int(init == "nonblocking"))
    os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = "0"  # Or an abort ends the process.
    torch.cuda.set_device(GPU)
    bound = None if init == "lazy" else GPU
    dist.init_process_group(
        "nccl", f"file://{meeting_file}", rank=RANK, world_size=SIZE, device_id=bound
    )
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
            dist.barrier()
            print(f"rank {RANK}: {name} passed", flush=True)
    endings = {
        "destroy": dist.destroy_process_group,
        "exit": lambda: dist.all_reduce(data(RANK, 9), async_op=True),
        "abort": abort_two_stranded_groups,
    }
    endings[ending]()


if __name__ == "__main__":
    main(*sys.argv[1:])
