"""Times the whole `apply` command against a parallel Python script with the same settings.

    pip install scikit-image opencv-python-headless nibabel dipy && pip install --no-deps nilearn
    python3 tools/batch_race.py [--photos 200] [--photo-size 1600x1200] [--brains 20] [--brain-side 256]

Photos go from JPEG to JPEG at quality 95 through OpenCV's bilateral filter, whose window is the disc inside our square.
Brains go from and to .nii.gz through DIPY's Rician non-local means, voxel by voxel as ours is, with the same patch and
search. Each side is one command, timed from its start to its end, with one process or thread for each core.
"""

import argparse
import importlib.metadata
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TEMPLATE = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
PHOTO_STEP = "bilateral:radius=5,sigma-space=4,sigma-range=25"
BRAIN_SIGMA = 8.0

# Each function imports what it needs, so that the peer's time holds only the imports that its own script would have.


def nifti() -> Any:
    import nibabel

    return nibabel.Nifti1Image


def make_photos(folder: Path, count: int, size: str) -> None:
    import cv2
    import numpy as np
    from skimage import data

    width, height = map(int, size.split("x"))
    random = np.random.default_rng(1)
    files = []
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        photo = getattr(data, name)()
        noisy = cv2.resize(photo[..., ::-1], (width, height)) + random.normal(0, 6, (height, width, 3))
        files.append(cv2.imencode(".jpg", np.clip(noisy, 0, 255).astype(np.uint8))[1].tobytes())
    for index in range(count):
        (folder / f"{index:03}.jpg").write_bytes(files[index % len(files)])


def make_brains(folder: Path, count: int, side: int) -> None:
    import numpy as np

    path = Path(str(importlib.metadata.distribution("nilearn").locate_file(TEMPLATE)))
    volume = nifti().from_filename(path).get_fdata()
    clean = volume[tuple(slice(max(0, size - side) // 2, (size + side) // 2) for size in volume.shape)]
    real, imaginary = np.random.default_rng(1).normal(0, BRAIN_SIGMA, (2, *clean.shape))
    noisy = np.hypot(clean * 255 / volume.max() + real, imaginary).round().astype(np.int16)
    nifti()(noisy, np.eye(4)).to_filename(first := folder / "000.nii.gz")
    for index in range(1, count):
        (folder / f"{index:03}.nii.gz").write_bytes(first.read_bytes())


def peer_photo(source: Path, target: Path) -> None:
    import cv2
    import numpy as np

    cv2.setNumThreads(1)
    result = cv2.bilateralFilter(np.asarray(cv2.imread(str(source))), 11, 25, 4, borderType=cv2.BORDER_REPLICATE)
    cv2.imwrite(str(target), result, [cv2.IMWRITE_JPEG_QUALITY, 95])


def peer_brain(source: Path, target: Path, search: int, method: str) -> None:
    from dipy.denoise.nlmeans import nlmeans

    image = nifti().from_filename(source)
    options = {"patch_radius": 1, "block_radius": search, "rician": True, "num_threads": 1, "method": method}
    result = nlmeans(image.get_fdata(), BRAIN_SIGMA, **options)
    nifti()(result.round().astype("int16"), image.affine).to_filename(target)


def peer(arguments: argparse.Namespace) -> None:
    source, target = arguments.peer
    target.mkdir()
    pairs = [(path, target / path.name) for path in sorted(source.iterdir())]
    with multiprocessing.Pool(min(arguments.cores, len(pairs))) as pool:
        if pairs[0][0].suffix == ".jpg":
            pool.starmap(peer_photo, pairs, chunksize=1)
        else:
            pool.starmap(peer_brain, [(*pair, arguments.search, arguments.method) for pair in pairs], chunksize=1)


def seconds(command: list[str | Path]) -> tuple[float, float]:
    """On the clock, and of the CPU."""
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, check=True)
    clock, after = time.perf_counter() - start, os.times()
    return clock, after.children_user + after.children_system - before.children_user - before.children_system


def race(arguments: argparse.Namespace, label: str, inputs: Path, step: str) -> None:
    flags = ["--threads", str(arguments.cores), "--device", arguments.device]
    ours = seconds([arguments.binary, "apply", inputs, "-o", f"{inputs}-ours/", "-f", step, *flags])
    theirs = seconds([sys.executable, __file__, *sys.argv[1:], "--peer", inputs, f"{inputs}-theirs"])
    times = " | ".join(f"{clock:.2f} ({cpu:.1f})" for clock, cpu in (ours, theirs))
    print(f"| {label} | `{step}` | {times} | {theirs[0] / ours[0]:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/filterscope")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--photo-size", default="1600x1200")
    parser.add_argument("--brains", type=int, default=20)
    parser.add_argument("--brain-side", type=int, default=256, help="of the crop from the template; 256 takes all")
    parser.add_argument("--search", type=int, default=2, help="the radius of the search in the brains")
    parser.add_argument("--method", default="classic", help="DIPY's; blockwise skips voxels, and is another filter")
    parser.add_argument("--peer", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        return peer(arguments)

    print("| Files | Step | Filterscope, s (CPU s) | Python, s (CPU s) | Ratio |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.photos:
            (photos := Path(folder, "photos")).mkdir()
            make_photos(photos, arguments.photos, arguments.photo_size)
            race(arguments, f"{arguments.photos} photos of {arguments.photo_size}, OpenCV", photos, PHOTO_STEP)
        if arguments.brains:
            (brains := Path(folder, "brains")).mkdir()
            make_brains(brains, arguments.brains, arguments.brain_side)
            label = f"{arguments.brains} brains of up to {arguments.brain_side}³, DIPY {arguments.method}"
            race(arguments, label, brains, f"nlm:noise={BRAIN_SIGMA},search={arguments.search},patch=1,rician=true")
    return None


if __name__ == "__main__":
    main()
