"""Runs nccl-tests on the drop-in and on real NCCL in turns, and compares the times that it prints.

Usage: python3 bench/nccl_race.py NCCL_TESTS_BUILD REAL_LIBNCCL [-n RANKS] [-p PROGRAM...]

weftrun must be on the PATH. All ranks use GPU 0, which NCCL allows from 2.32 on.
"""

import argparse
import json
import os
import re
import statistics
import subprocess

MODES = {"graph": ["-n", "20", "-G", "3"], "eager": ["-n", "40", "-c", "0"]}
PROGRAMS = ["all_reduce", "all_gather", "reduce_scatter", "alltoall"]
SWEEP = ["-b", "8", "-e", "1G", "-f", "2", "-w", "1", "-a", "3"]
TIME_COLUMNS = {"apart": -8, "in_place": -4}

Times = dict[tuple[int, str], float]


def sharing_settings(ranks: int) -> dict[str, str]:
    return {
        "NCCL_MULTI_RANK_GPU_ENABLE": "1",
        "NCCL_MAX_CTAS": str(128 // ranks),
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
        "NCCL_RAS_ENABLE": "0",
    }


def measure(command: list[str], settings: dict[str, str], limit: int) -> Times:
    """By size and placement. Rows of no bytes are left out: neither library launches them."""
    output = subprocess.run(
        ["timeout", "-k", "2", str(limit), *command],
        env=os.environ | {"NCCL_TESTS_DEVICE": "0"} | settings,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    rows = [line.split() for line in output.splitlines() if re.match(r" +[1-9]\d* +\d+ ", line)]
    return {
        (int(row[0]), placement): float(row[column])
        for row in rows
        for placement, column in TIME_COLUMNS.items()
    }


def compare(weft: Times, nccl: Times) -> dict[str, object]:
    speedups = {cell: nccl[cell] / weft[cell] for cell in weft}
    return {
        "mean": round(statistics.geometric_mean(speedups.values()), 2),
        "least": round(min(speedups.values()), 2),
        "slower": [cell for cell, speedup in speedups.items() if speedup < 1],
        "us": [[*cell, weft[cell], nccl[cell]] for cell in weft],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    parser.add_argument("nccl")
    parser.add_argument("-n", "--ranks", type=int, default=4)
    parser.add_argument("-p", "--programs", nargs="+", default=PROGRAMS)
    parser.add_argument("-m", "--modes", nargs="+", choices=list(MODES), default=list(MODES))
    parser.add_argument("--limit", type=int, default=60, help="seconds for each run")
    options = parser.parse_args()
    ranks, limit = options.ranks, options.limit
    real = sharing_settings(ranks) | {"LD_PRELOAD": options.nccl}
    for program in options.programs:
        for mode in options.modes:
            job = ["-n", str(ranks), f"{options.build}/{program}_perf", *SWEEP, *MODES[mode]]
            weft = measure(["weftrun", "--nccl", *job], {}, limit)
            nccl = measure(["weftrun", *job, "-c", "0"], real, limit)
            case = {"program": program, "ranks": ranks, "mode": mode}
            print(json.dumps(case | compare(weft, nccl)), flush=True)


if __name__ == "__main__":
    main()
