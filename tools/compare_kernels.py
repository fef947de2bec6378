"""Times the GPU kernels that are no filters, and prints Markdown tables.

    python3 tools/compare_kernels.py [--binary PATH] [--results RESULTS.json]

The matrix product, sorting, searching and transfers of `filterscope bench` stand beside cuBLAS and CuPy in the same run.
The samplers come from the same bench, and the rays from `filterscope --frames`. It needs a GPU, NumPy and CuPy.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import peers
from compare import Table

SIDE, KEYS, BYTES, PIXELS = 4096, 1 << 24, 256 << 20, 3840 * 2160
BALL = 256
RAYS = {
    "Maximum intensity": ["--mode=mip"],
    "`glow`, unshaded": ["--mode=composite", "--transfer=glow"],
    "`tissue`, shaded": ["--mode=composite", "--transfer=tissue"],
    "Isosurface, shaded": ["--mode=iso"],
}
ORBITS = {"Head-on": "0,0", "Turned": "35,25"}

Measurement = dict[str, Any]


def beside_cupy(measurements: list[Measurement]) -> Table:
    import cupy as cp
    import cupyx

    random = cp.random.default_rng(0)
    a, b = (2 * random.random((SIDE, SIDE), cp.float32) - 1 for _ in range(2))
    keys, queries = (cp.asarray(np.random.default_rng(seed).integers(0, 1 << 32, KEYS, np.uint32)) for seed in (1, 2))
    ordered, pinned, device = cp.sort(keys), cupyx.zeros_pinned(BYTES, np.uint8), cp.empty(BYTES, cp.uint8)
    cases: dict[tuple[str, int], tuple[str, peers.Work]] = {
        ("sgemm", SIDE): ("cuBLAS", lambda: a @ b),
        ("sort", KEYS): ("CuPy", lambda: cp.sort(keys)),
        ("binary search", KEYS): ("CuPy", lambda: cp.searchsorted(ordered, queries)),
        ("host to device, pinned", BYTES): ("CuPy", lambda: device.set(pinned)),
        ("device to host, pinned", BYTES): ("CuPy", lambda: device.get(out=pinned)),
    }
    ours, table = {(found["case"], found["size"]): found["ms"] for found in measurements}, Table("Milliseconds")
    for case, (peer, work) in cases.items():
        cells = {"Filterscope": ours[case], "Peer": peer, "Its time": peers.time_on_gpu(work)}
        table.rows.append({"Work": case[0], "Size": case[1], **cells})
    return table


def samplers(measurements: list[Measurement]) -> Table:
    chosen = [found for found in measurements if found["case"].endswith("sampler") and found["size"] == PIXELS]
    return Table("Milliseconds for a 3840×2160 view", [{"Sampler": row["case"], "ms": row["ms"]} for row in chosen])


def rays(binary: str, folder: Path) -> Table:
    """Through a ball that is brightest in its middle, so that nothing ends a ray of maximum intensity early."""
    radius = np.sqrt(sum((axis / (BALL - 1) * 2 - 1) ** 2 for axis in np.indices((BALL,) * 3, sparse=True)))
    np.asarray(255 * np.clip(1 - radius**2, 0, 1), np.uint8).tofile(folder / "ball.raw")
    call = [binary, str(folder / "ball.raw"), f"--raw={BALL}x{BALL}x{BALL}:uint8", "--window=0,255", "--device=cuda"]
    call += ["--size=1920x1080", "--frames=100"]
    no_display = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}

    def view_ms(flags: list[str]) -> float:
        done = subprocess.run([*call, *flags], capture_output=True, check=True, env=no_display)
        return float(json.loads(done.stdout)["view_ms"])

    table = Table(f"Milliseconds for rays through {BALL}³ at 1920×1080")
    for name, flags in RAYS.items():
        table.rows.append({"Rays": name} | {side: view_ms([*flags, f"--orbit={at}"]) for side, at in ORBITS.items()})
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default=str(Path(__file__).resolve().parent.parent / "target/release/filterscope"))
    parser.add_argument("--results", type=Path, help="of a full bench that has just run here, to save running it again")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        results = options.results or Path(folder, "results.json")
        if not options.results:
            bench = [options.binary, "bench", "filters", "bandwidth", "gemm", "arrays", "--device=cuda", "-o", results]
            subprocess.run(bench, stdout=subprocess.DEVNULL, check=True)
        on_gpu = [found for found in json.loads(results.read_text())["measurements"] if found["on"] == "gpu"]
        for table in beside_cupy(on_gpu), samplers(on_gpu), rays(options.binary, Path(folder)):
            print(table.markdown())


if __name__ == "__main__":
    main()
