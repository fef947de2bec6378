"""Times the whole `apply` command on the CPU, on CUDA and with `--device auto`, and prints how near auto is to the better.

    python3 tools/auto.py [--binary PATH] [--threads N] [--runs N]

It needs NumPy and a GPU.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

CASES = {
    (1280, 800, 1): ["box", "nlm", "nlm:search=10", "median:radius=7"],
    (3840, 2160, 1): ["gaussian:sigma=4", "gaussian:sigma=32", "bilateral", "bilateral:radius=9", "nlm"],
    (96, 96, 96): ["median", "bilateral", "nlm"],
    (256, 256, 160): ["gaussian", "bilateral:radius=2", "nlm:search=2"],
}
DEVICES = "cpu", "cuda", "auto"


def write_input(folder: Path, size: tuple[int, int, int]) -> list[str]:
    """A noisy RGB picture or a noisy 16-bit volume, and the arguments that read it and name an output."""
    (x, y, z), random, path = size, np.random.default_rng(0), folder / "input"
    if z == 1:
        path.write_bytes(f"P6 {x} {y} 255\n".encode() + random.integers(100, 140, (y, x, 3), np.uint8).tobytes())
        return [str(path), "-o", str(folder / "output.tif")]
    path.write_bytes(random.integers(1000, 1200, (z, y, x), np.uint16).tobytes())
    return [str(path), "--raw", f"{x}x{y}x{z}:uint16", "-o", str(folder / "output.nii")]


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default=str(Path(__file__).resolve().parent.parent / "target/release/filterscope"))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--runs", type=int, default=3, help="the best of these counts")
    options = parser.parse_args()

    print("| Input | Step | CPU, ms | CUDA, ms | auto, ms | Over the better |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for size, steps in CASES.items():
            call = [
                options.binary,
                "apply",
                *write_input(Path(folder), size),
                "--force",
                f"--threads={options.threads}",
            ]
            for step in steps:
                rounds = [
                    [milliseconds([*call, "-f", step, "--device", on]) for on in DEVICES] for _ in range(options.runs)
                ]
                cpu, cuda, auto = (min(times) for times in zip(*rounds, strict=True))
                name = "×".join(str(side) for side in size if side > 1)
                print(
                    f"| {name} | `{step}` | {cpu:.0f} | {cuda:.0f} | {auto:.0f} | {auto / min(cpu, cuda) - 1:+.0%} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
