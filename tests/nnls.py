"""Prints how far `apply -f unmix` is from scipy.optimize.nnls at most.

    nnls.py BINARY DEVICE [CUBE.hdr ENDMEMBERS.csv]

Without files it generates cubes with 7 endmembers that are ever more strongly correlated. It writes to the current folder.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import nnls


def read_envi(path):
    """The spectra as rows, and the header's keys."""
    keys = dict(re.findall(r"^([\w ]+?) *= *(\{[^}]*\}|.*)", path.read_text(), re.MULTILINE))
    data = next(other for other in path.parent.glob(f"{path.stem}*") if other != path and other.stem == path.stem)
    values = np.fromfile(data, {"2": "<i2", "4": "<f4"}[keys["data type"]]).astype(float)
    samples, bands = int(keys["samples"]), int(keys["bands"])
    run = {"bil": samples, "bsq": values.size // bands}[keys["interleave"]]
    spectra = values.reshape(-1, bands, run).transpose(0, 2, 1).reshape(-1, bands)
    return spectra / float(keys.get("reflectance scale factor", 1)), keys


def generate(width, noise):
    nm, knots = np.linspace(450, 750, 20), np.linspace(440, 760, 65)
    pure = 0.2 + 0.4 * np.exp(-0.5 * ((knots[:, None] - np.linspace(470, 730, 7)) / width) ** 2)
    np.savetxt("pure.csv", np.column_stack([knots, pure]), delimiter=",", header="nm,a,b,c,d,e,f,g", comments="")
    random = np.random.default_rng(width)
    mixed = np.column_stack([np.interp(nm, knots, column) for column in pure.T]) @ random.uniform(
        -0.2, 0.5, (7, 2000)
    ).clip(0)
    (mixed + random.normal(0, noise, mixed.shape)).astype("<f4").tofile("cube.img")
    wavelengths = ", ".join(map(str, nm))
    keys = f"samples = 50\nlines = 40\nbands = 20\ndata type = 4\ninterleave = bsq\nwavelength = {{{wavelengths}}}"
    Path("cube.hdr").write_text(f"ENVI\n{keys}\n")
    return "cube.hdr", "pure.csv"


def distance(cube, endmembers):
    step = f"unmix:endmembers={endmembers}"
    subprocess.run(
        [binary, "apply", cube, "-f", step, "--device", device, "-o", "maps.hdr", "--force"],
        check=True,
        stdout=sys.stderr,
    )
    spectra, keys = read_envi(Path(cube))
    nm = np.array(keys["wavelength"].strip("{}").split(","), float)
    table = np.loadtxt(endmembers, delimiter=",", skiprows=1)
    knots, *columns = table[np.argsort(table[:, 0])].T
    matrix = np.column_stack([np.interp(nm, knots, column) for column in columns])
    expected = np.array([nnls(matrix, spectrum, maxiter=1000)[0] for spectrum in spectra])
    return np.abs(read_envi(Path("maps.hdr"))[0] - expected).max()


binary, device, *files = sys.argv[1:]
# The condition of S rises from about 50 to 700,000.
cases = [(40, 0.01), (80, 0.003), (100, 1e-4), (120, 0.0), (120, 1e-6)]
print(distance(*files) if files else np.max([distance(*generate(*case)) for case in cases]))
