"""Measures how well Filterscope chooses for the user, against scikit-image, DIPY and sweeps of its own settings.

    pip install scikit-image opencv-python-headless nibabel dipy && pip install --no-deps nilearn
    python3 tools/quality.py [photos|camera|brain|tune]... [--side 256] [--block 64]

The photos are those that scikit-image ships, and the brain is the MNI152 template that nilearn ships. It prints Markdown
tables, and fails if a figure misses its limit.
"""

import argparse
import importlib.metadata
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import nibabel
import numpy as np
from dipy.denoise.nlmeans import nlmeans
from numpy.typing import NDArray
from skimage import data
from skimage.restoration import denoise_nl_means

Image = NDArray[Any]
# Its constructor has no annotations.
Nifti: Any = nibabel.Nifti1Image
# The cells of a table's row, and whether it is within its limits.
Row = tuple[dict[str, str], bool]

GREY = ["camera", "coins", "moon", "brick", "gravel"]
COLOUR = ["astronaut", "chelsea", "coffee", "rocket"]
TEMPLATE = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def psnr(clean: Image, other: Image) -> float:
    return float(10 * np.log10(255**2 / np.mean((clean.astype(np.float64) - other) ** 2)))


def as_bytes(image: Image) -> Image:
    return np.asarray(np.clip(np.rint(image), 0, 255), np.uint8)


def best(score: Callable[[float], float], start: float) -> float:
    """The top of a score with one peak, found in steps of 15%."""
    top = score(start)
    for factor in (1.15, 1 / 1.15):
        value = start * factor
        while (found := score(value)) > top:
            top, value = found, value * factor
    return top


class Study:
    def __init__(self, binary: Path, folder: Path, side: int, block: int) -> None:
        self.binary, self.folder, self.side, self.block = binary, folder, side, block
        self.random = np.random.default_rng(1)

    def call(self, *arguments: str | Path) -> str:
        return subprocess.run([self.binary, *arguments], check=True, capture_output=True, text=True).stdout.strip()

    def photo(self, name: str) -> Image:
        image: Image = getattr(data, name)()
        top, left = (max(0, size - self.side) // 4 * 2 for size in image.shape[:2])
        return image[top : top + self.side, left : left + self.side]

    def save(self, name: str, image: Image) -> Path:
        if image.dtype == np.uint8:
            cv2.imwrite(str(path := self.folder / f"{name}.png"), image)
        else:
            Nifti(image, np.eye(4)).to_filename(path := self.folder / f"{name}.nii")
        return path

    def filtered(self, path: Path, step: str) -> Image:
        output = self.folder / ("out.nii" if path.suffix == ".nii" else "out.png")
        self.call("apply", path, "-f", step, "-o", output, "--force")
        if path.suffix == ".nii":
            return np.asarray(Nifti.from_filename(output).dataobj).copy()
        return np.asarray(cv2.imread(str(output), cv2.IMREAD_UNCHANGED))

    def sweep(self, clean: Image, path: Path, step: str, start: float) -> float:
        """The best PSNR of a step that ends in `=`."""
        return best(lambda value: psnr(clean, self.filtered(path, f"{step}{value}")), start)

    def noise(self, path: Path) -> float:
        return float(json.loads(self.call("info", path, "--json"))["noise"])

    def gaussian(self, clean: Image, sigma: float) -> Image:
        return as_bytes(clean + self.random.normal(0, sigma, clean.shape))

    def rician(self, clean: Image, sigma: float) -> Image:
        real, imaginary = self.random.normal(0, sigma, (2, *clean.shape))
        return np.asarray(np.hypot(clean + real, imaginary), np.float32)

    def brain_block(self) -> Image:
        """A block at the side of the brain, so that a part of it is air."""
        path = Path(str(importlib.metadata.distribution("nilearn").locate_file(TEMPLATE)))
        volume = Nifti.from_filename(path).get_fdata()
        top, front = (max(0, middle - self.block // 2) for middle in (94, 116))
        left = max(0, min(16, volume.shape[0] - self.block))
        block = volume[left : left + self.block, front : front + self.block, top : top + self.block]
        return np.asarray(block * 255 / volume.max(), np.float32)


def peer_nlm(clean: Image, noisy: Image, sigma: float, patch: int, distance: int) -> float:
    def score(h: float) -> float:
        axis = -1 if noisy.ndim == 3 else None
        result = denoise_nl_means(noisy.astype(np.float32), patch, distance, h, sigma=sigma, channel_axis=axis)
        return psnr(clean, as_bytes(result))

    return best(score, 0.7 * sigma)


def photos(study: Study) -> Iterator[Row]:
    """Gaussian noise: `nlm` against scikit-image with a 5×5 patch, a search of 6, the true σ and its best h."""
    for name in GREY + COLOUR:
        for sigma in (10, 25):
            clean = study.photo(name)
            path = study.save("noisy", noisy := study.gaussian(clean, sigma))
            estimate, ours = study.noise(path), psnr(clean, study.filtered(path, "nlm"))
            peer = peer_nlm(clean, noisy, sigma, 5, 6)
            cells = {"Photo": name, "σ": f"{sigma}", "Estimate": f"{estimate:.1f}", "nlm, dB": f"{ours:.2f}"}
            cells |= {"scikit-image": f"{peer:.2f}", "Lead": f"{ours - peer:+.2f}"}
            yield cells, ours > peer - 0.4 and abs(estimate / sigma - 1) < 0.2


def camera(study: Study) -> Iterator[Row]:
    """Noise on a Bayer mosaic, then demosaicing and JPEG at quality 90: `nlm` against its own best h."""
    for name in COLOUR:
        photo = study.photo(name)
        mosaic = photo[..., 1].copy()
        mosaic[0::2, 0::2], mosaic[1::2, 1::2] = photo[0::2, 0::2, 0], photo[1::2, 1::2, 2]
        for method, code in {"bilinear": cv2.COLOR_BayerBG2BGR, "VNG": cv2.COLOR_BayerBG2BGR_VNG}.items():
            for sigma in (6, 12, 25):
                clean, path = cv2.cvtColor(mosaic, code), study.folder / "noisy.jpg"
                noisy = cv2.cvtColor(study.gaussian(mosaic, sigma), code)
                cv2.imwrite(str(path), noisy, [cv2.IMWRITE_JPEG_QUALITY, 90])
                ours, top = psnr(clean, study.filtered(path, "nlm")), study.sweep(clean, path, "nlm:h=", 0.8 * sigma)
                cells = {"Photo": name, "Demosaicing": method, "σ on the sensor": f"{sigma}"}
                cells |= {"Noisy, dB": f"{psnr(clean, study.filtered(path, 'nlm:h=0')):.2f}", "nlm": f"{ours:.2f}"}
                yield cells | {"Best h": f"{top:.2f}", "Lead": f"{ours - top:+.2f}"}, ours > top - 1


def brain(study: Study) -> Iterator[Row]:
    """Rician noise: `nlm:rician=true` against DIPY's default with the true σ, over the whole block and in the brain."""
    clean = study.brain_block()
    for percent in (3, 8):
        for background in ("air", "zero"):
            sigma = 2.55 * percent
            noisy = study.rician(clean, sigma) * ((clean > 0) | (background == "air"))
            path = study.save("noisy", noisy)
            estimate = study.noise(path)
            results = study.filtered(path, "nlm:rician=true"), nlmeans(noisy, sigma, rician=True)
            whole, inside = (
                [psnr(clean[part], result[part]) for result in results] for part in (clean >= 0, clean > 0)
            )
            cells = {
                "Noise": f"{percent}%",
                "Background": background,
                "σ": f"{sigma:.1f}",
                "Estimate": f"{estimate:.1f}",
            }
            cells |= {"nlm, dB": f"{whole[0]:.2f}", "DIPY": f"{whole[1]:.2f}"}
            cells |= {"nlm in the brain": f"{inside[0]:.2f}", "DIPY in the brain": f"{inside[1]:.2f}"}
            yield cells, whole[0] > whole[1] and inside[0] > inside[1] and abs(estimate / sigma - 1) < 0.2


def tune(study: Study) -> Iterator[Row]:
    """White noise: what `tune` and `auto` reach, in dB from the best of a sweep."""
    for name, sigma in [("camera", 10), ("gravel", 25), ("chelsea", 10), ("astronaut", 25)]:
        clean = study.photo(name)
        path, reference = study.save("noisy", study.gaussian(clean, sigma)), study.save("clean", clean)
        for step in ["nlm:h=", "quick-nlm:h=", "bilateral:sigma-range=", "knn:h=", "gaussian:sigma="]:
            blurs, bare = step.startswith("gaussian"), step.split(":")[0]
            top = study.sweep(clean, path, step, 0.7 if blurs else 1.5 * sigma)
            steps = [study.call("tune", path, "-f", bare, *more) for more in ([], ["--reference", str(reference)])]
            steps.append(step + ("1" if blurs else "auto"))
            blind, guided, automatic = (psnr(clean, study.filtered(path, found)) - top for found in steps)
            cells = {"Photo": name, "σ": f"{sigma}", "Tuned": steps[0], "Alone": f"{blind:+.2f}"}
            cells |= {"With a reference": f"{guided:+.2f}", "auto": "" if blurs else f"{automatic:+.2f}"}
            yield cells, min(blind, guided) > -0.5


def main() -> int:
    parts = {part.__name__: part for part in (photos, camera, brain, tune)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/filterscope")
    parser.add_argument("--side", type=int, default=256, help="of the crop from each photo's middle")
    parser.add_argument("--block", type=int, default=64, help="the side of the block of the brain; 256 takes all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    misses = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or parts:
            print(f"\n{parts[name].__doc__}\n")
            study = Study(arguments.binary, Path(folder), arguments.side, arguments.block)
            for index, (cells, within) in enumerate(parts[name](study)):
                if index == 0:
                    print("| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")
                print("| " + " | ".join(cells.values()) + (" |" if within else " (missed) |"), flush=True)
                misses += not within
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
