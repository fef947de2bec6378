"""Measures unmixing on a generated line-camera cube: speed, latency, and the distance from SciPy's nnls.

    python3 tools/unmixing.py [--binary target/release/filterscope] [--lines 1000] [--no-cuda]

The cube has 1600 pixels a line, 20 bands of f32 and 7 strongly correlated endmembers. It needs NumPy and SciPy.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

SAMPLES, BANDS, ENDMEMBERS = 1600, 20, 7
METHODS = ["exact", "sca", "isra"]
# SciPy's time for each pixel is taken from this many lines.
SCIPY_LINES = 20

Array = NDArray[np.float64]


def write_cube(folder: Path, lines: int) -> tuple[Array, Array]:
    """Writes cube.hdr, cube.bil and endmembers.csv, and returns S and the spectra of the first lines."""
    along = np.linspace(0, 1, BANDS)[:, None]
    bumps = np.exp(-0.5 * ((along * ENDMEMBERS - np.arange(ENDMEMBERS) - 0.5) / 1.6) ** 2)
    endmembers, wavelengths = 0.2 + 0.1 * along + 0.4 * bumps, 450 + 300 * along
    names = ",".join(f"pigment {k + 1}" for k in range(ENDMEMBERS))
    table = np.hstack([wavelengths, endmembers])
    np.savetxt(folder / "endmembers.csv", table, delimiter=",", header=f"nm,{names}", comments="")

    random = np.random.default_rng(1)
    abundances = np.maximum(random.uniform(-0.15, 0.35, (lines, ENDMEMBERS, SAMPLES)), 0)
    cube = (endmembers @ abundances + random.normal(0, 0.003, (lines, BANDS, SAMPLES))).astype("<f4")
    cube.tofile(folder / "cube.bil")
    (folder / "cube.hdr").write_text(
        f"ENVI\nsamples = {SAMPLES}\nlines = {lines}\nbands = {BANDS}\ndata type = 4\ninterleave = bil\n"
        f"byte order = 0\nwavelength units = nm\nwavelength = {{{', '.join(map(str, wavelengths.flat))}}}\n"
    )
    return endmembers, cube[:SCIPY_LINES].transpose(0, 2, 1).reshape(-1, BANDS).astype(np.float64)


def scipy_loop(endmembers: Array, spectra: Array) -> tuple[Array, float]:
    """The abundances, and the seconds for each pixel in the best of three runs."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        solved = [nnls(endmembers, spectrum)[0] for spectrum in spectra]
        seconds.append(time.perf_counter() - started)
    return np.array(solved), min(seconds) / len(spectra)


def stream(call: list[str], folder: Path, output: Path) -> str:
    """Streams the cube into a file, and returns the report of the latencies."""
    with (folder / "cube.bil").open("rb") as lines, output.open("wb") as result:
        done = subprocess.run(call, cwd=folder, check=True, stdin=lines, stdout=result, stderr=subprocess.PIPE)
    return done.stderr.decode().splitlines()[-1]


def measure(command: list[str], folder: Path, method: str) -> tuple[float, dict[str, str], Array]:
    """The milliseconds for the cube, the reports of two streams, and the abundances of the first lines."""
    arguments = ["cube.hdr", "-f", f"unmix:endmembers=endmembers.csv,method={method}"]
    timing = subprocess.run([*command, "time", *arguments, "--json"], cwd=folder, check=True, stdout=subprocess.PIPE)
    outputs = {"the null device": Path(os.devnull), "a file": folder / "result.bil"}
    reports = {name: stream([*command, "stream", *arguments], folder, path) for name, path in outputs.items()}
    found = np.fromfile(folder / "result.bil", "<f4").reshape(-1, ENDMEMBERS, SAMPLES)[:SCIPY_LINES]
    abundances = found.transpose(0, 2, 1).reshape(-1, ENDMEMBERS).astype(np.float64)
    return json.loads(timing.stdout)["ms"], reports, abundances


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, default=Path("target/release/filterscope"))
    parser.add_argument("--lines", type=int, default=1000)
    parser.add_argument("--no-cuda", action="store_true")
    options = parser.parse_args()
    devices = {"cpu, 2 threads": ["--device", "cpu", "--threads", "2"]}
    if not options.no_cuda:
        devices["cuda"] = ["--device", "cuda"]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        endmembers, spectra = write_cube(folder, options.lines)
        expected, seconds = scipy_loop(endmembers, spectra)
        scipy_ms = 1e3 * seconds * SAMPLES * options.lines
        print(f"condition of S {np.linalg.cond(endmembers):.0f}; nnls {1e6 * seconds:.2f} us a pixel")
        for device, flags in devices.items():
            for method in METHODS:
                ms, reports, found = measure([str(options.binary.resolve()), *flags], folder, method)
                distance = np.abs(found - expected).max()
                print(f"{device}, {method}: cube {ms:.3f} ms, {scipy_ms / ms:.1f} x nnls, within {distance:.1e} of it")
                for output, report in reports.items():
                    print(f"    stream to {output}: {report}")


if __name__ == "__main__":
    main()
