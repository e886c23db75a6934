"""Measures `fatscope record --time` on a GPU, with PyTorch: its cost, its times and its coverage."""

import json
import statistics
import subprocess
import sys
import tempfile
import time

RUNS = 3
STEPS = 100
PRODUCTS = 50


def train():
    """Prints the median time of a transformer's training step."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(32, 256, 512, device="cuda", dtype=torch.bfloat16)
    times = []
    for _ in range(STEPS):
        started = time.perf_counter()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    print(statistics.median(times) * 1000)


def multiply():
    """Prints the mean time of a matrix product, by CUDA events."""
    import torch

    matrix = torch.randn(4096, 4096, device="cuda")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    matrix @ matrix
    start.record()
    for _ in range(PRODUCTS):
        matrix @ matrix
    end.record()
    end.synchronize()
    print(start.elapsed_time(end) / PRODUCTS)


def run(job, is_timed):
    """Returns what the job prints, and the kernels that were recorded."""
    with tempfile.TemporaryDirectory() as folder:
        record = ["fatscope", "record", "--time", "-o", folder, "--"] if is_timed else []
        printed = float(subprocess.check_output([*record, sys.executable, __file__, job]))
        listed = subprocess.check_output(["fatscope", "list", "--json", folder]) if is_timed else "{}"
        return printed, json.loads(listed).get("kernels")


def main():
    pairs = [(run("train", False), run("train", True)) for _ in range(RUNS)]
    alone, timed = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    print(f"A training step: {alone:.2f} ms alone, {timed:.2f} ms timed, {timed / alone - 1:+.1%}")
    kernels = pairs[0][1][1]
    print(f"Code of {sum(bool(it['code']) for it in kernels)} of the {len(kernels)} kernels that ran")
    by_events, kernels = run("multiply", True)
    ours = kernels[0]["total_ms"] / kernels[0]["launches"]
    print(f"A matrix product: {by_events:.3f} ms by events, {ours:.3f} ms recorded, {ours / by_events - 1:+.1%}")


if __name__ == "__main__":
    {"train": train, "multiply": multiply}[sys.argv[1]]() if sys.argv[1:] else main()
