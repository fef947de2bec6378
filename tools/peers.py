"""The libraries that a user would pick instead, and the GPU's ceilings. compare.py times Filterscope against these.

A peer turns a case and its samples into a call to time, or into None where it has no such filter. One that is not
installed raises ImportError or OSError. Edges repeat the nearest sample wherever a peer offers that.
"""

import ctypes
import ctypes.util
import functools
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[Any]
Work = Callable[[], object]

# Filterscope's default, in samples.
SIGMA_SPACE = 4.0
DISC = "a disc, which has about 70% of the square's taps"


@dataclass(frozen=True)
class Case:
    """A step as Filterscope takes it, and the name of an input."""

    step: str
    input: str

    @property
    def filter(self) -> str:
        return self.step.partition(":")[0]

    def __getitem__(self, parameter: str) -> float:
        return float(dict(pair.split("=") for pair in self.step.partition(":")[2].split(","))[parameter])

    def side(self, parameter: str = "radius") -> int:
        """The taps along one axis."""
        return 2 * int(4 * self["sigma"] + 0.5 if self.filter == "gaussian" else self[parameter]) + 1


@dataclass(frozen=True)
class Peer:
    name: str
    prepare: Callable[[Case, Samples, int], Work | None]
    # By filter, how its result differs from Filterscope's.
    differences: dict[str, str] = field(default_factory=dict)
    on_gpu: bool = False
    threaded: bool = True


def sigma_range(samples: Samples) -> float:
    """Filterscope's default, a tenth of the range."""
    return 25.5 if samples.dtype == np.uint8 else 0.1


def time_on_gpu(work: Work) -> float:
    """The median milliseconds between CUDA events around four calls, as `filterscope time` takes it."""
    import cupy as cp

    work()
    times: list[float] = []
    while len(times) < 21 and (len(times) < 3 or sum(times) < 40):
        start, stop = cp.cuda.Event(), cp.cuda.Event()
        cp.cuda.Device().synchronize()
        start.record()
        for _ in range(4):
            work()
        stop.record()
        stop.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, stop) / 4)
    return statistics.median(times)


def time_on_cpu(work: Work) -> float:
    """The median milliseconds over about half a second. The first call only warms up, unless it takes longer."""
    times: list[float] = []
    while len(times) < 50 and sum(times) < 500:
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[1:] or times)


def copy_ms(samples: Samples) -> float:
    import cupy as cp

    source = cp.asarray(samples)
    target = cp.empty_like(source)
    return time_on_gpu(lambda: target.data.copy_from_device_async(source.data, source.nbytes))


def operations_per_ms(instruction: str) -> float:
    """The GPU's rate for a PTX instruction on register %0, in eight independent chains per thread."""
    import cupy as cp

    blocks, threads, rounds = 4096, 256, 8192
    source = f"""extern "C" __global__ void rate(float* out) {{
        float x[8];
        for (int k = 0; k < 8; k++) x[k] = threadIdx.x + k;
        #pragma unroll 32
        for (int i = 0; i < {rounds}; i++) for (int k = 0; k < 8; k++) asm volatile("{instruction};" : "+f"(x[k]));
        for (int k = 0; k < 8; k++) if (x[k] == -1.f) *out = k;
    }}"""
    kernel, out = cp.RawKernel(source, "rate"), cp.empty(1, cp.float32)
    return blocks * threads * rounds * 8 / time_on_gpu(lambda: kernel((blocks,), (threads,), (out,)))


class NppPair(ctypes.Structure):
    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int))


class NppStream(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        ("device", ctypes.c_int * 4),
        ("shared", ctypes.c_size_t),
        ("rest", ctypes.c_int * 4),
    )


@functools.cache
def npp_library() -> tuple[ctypes.CDLL, NppStream]:
    import cupy as cp

    library = ctypes.CDLL(ctypes.util.find_library("nppif") or "/usr/local/cuda/lib64/libnppif.so")
    gpu = cp.cuda.runtime.getDeviceProperties(0)
    limits = (0, gpu["multiProcessorCount"], gpu["maxThreadsPerMultiProcessor"], gpu["maxThreadsPerBlock"])
    return library, NppStream(None, limits, gpu["sharedMemPerBlock"], (gpu["major"], gpu["minor"], 0, 0))


def npp(case: Case, samples: Samples, _threads: int) -> Work | None:
    import cupy as cp

    functions = {"box": "Box", "gaussian": "GaussAdvanced", "median": "Median", "bilateral": "BilateralGauss"}
    if case.filter not in functions or case.input == "cube":
        return None
    library, stream = npp_library()
    layout = "8u_C3R" if case.input == "rgb8" else "32f_C1R"
    function = getattr(library, f"nppiFilter{functions[case.filter]}Border_{layout}_Ctx")
    side, replicate = case.side(), 2
    arguments: list[Any] = [NppPair(side, side), NppPair(side // 2, side // 2)]
    if case.filter == "gaussian":
        taps = np.exp(-0.5 * ((np.arange(side) - side // 2) / case["sigma"]) ** 2)
        arguments = [side, cp.asarray(taps / taps.sum(), cp.float32)]
    elif case.filter == "median":
        arguments.append(cp.empty(1 << 30, cp.uint8))
    elif case.filter == "bilateral":
        arguments = [side // 2, 1, ctypes.c_float(sigma_range(samples) ** 2), ctypes.c_float(SIGMA_SPACE**2)]
    source, size, pitch = cp.asarray(samples), NppPair(samples.shape[1], samples.shape[0]), samples.strides[0]
    arguments = [source, pitch, size, NppPair(0, 0), cp.empty_like(source), pitch, size, *arguments, replicate, stream]

    def work() -> None:
        if status := function(*(ctypes.c_void_p(a.data.ptr) if isinstance(a, cp.ndarray) else a for a in arguments)):
            raise RuntimeError(f"status {status}")

    return work


def cvcuda(case: Case, samples: Samples, _threads: int) -> Work | None:
    import cupy as cp
    import cvcuda as cv

    if case.input == "cube":
        return None
    batch = cp.asarray(np.atleast_3d(samples))[None]
    source, target, edge = cv.as_tensor(batch, "NHWC"), cv.as_tensor(batch.copy(), "NHWC"), cv.Border.REPLICATE
    # It runs on the default stream, where the events are recorded.
    calls: dict[str, Work] = {
        "box": lambda: cv.averageblur_into(target, source, (case.side(),) * 2, (-1, -1), border=edge),
        "gaussian": lambda: cv.gaussian_into(target, source, (case.side(),) * 2, (case["sigma"],) * 2, border=edge),
        "median": lambda: cv.median_blur_into(target, source, (case.side(),) * 2),
        "bilateral": lambda: cv.bilateral_filter_into(
            target, source, case.side(), sigma_range(samples), SIGMA_SPACE, border=edge
        ),
    }
    return calls.get(case.filter)


def cupy(case: Case, samples: Samples, _threads: int) -> Work | None:
    import cupy as cp
    from cupyx.scipy import ndimage

    # Each case costs it seconds to compile, so those that NPP always wins are left out.
    if case.input == "rgb8" or (case.filter, case.input) == ("median", "grey32"):
        return None
    source = cp.asarray(samples)
    # It is slower when given an output than when it takes one from its pool.
    calls: dict[str, Work] = {
        "box": lambda: ndimage.uniform_filter(source, case.side(), mode="nearest"),
        "gaussian": lambda: ndimage.gaussian_filter(source, case["sigma"], mode="nearest"),
        "median": lambda: ndimage.median_filter(source, case.side(), mode="nearest"),
    }
    return calls.get(case.filter)


def opencv(case: Case, samples: Samples, threads: int) -> Work | None:
    import cv2

    cv2.setNumThreads(threads)
    out, edge = np.empty_like(samples), cv2.BORDER_REPLICATE
    calls: dict[str, Work] = {
        "box": lambda: cv2.blur(samples, (case.side(),) * 2, out, borderType=edge),
        "gaussian": lambda: cv2.GaussianBlur(samples, (case.side(),) * 2, case["sigma"], out, borderType=edge),
        "median": lambda: cv2.medianBlur(samples, case.side(), out),
        "bilateral": lambda: cv2.bilateralFilter(samples, case.side(), sigma_range(samples), SIGMA_SPACE, out, edge),
        "nlm": lambda: cv2.fastNlMeansDenoising(samples, out, case["h"], case.side("patch"), case.side("search")),
    }
    return calls.get(case.filter)


def skimage(case: Case, samples: Samples, _threads: int) -> Work | None:
    from skimage.restoration import denoise_nl_means

    return lambda: denoise_nl_means(samples, case.side("patch"), int(case["search"]), case["h"], sigma=case["noise"])


def dipy(case: Case, samples: Samples, threads: int) -> Work | None:
    from dipy.denoise.nlmeans import nlmeans

    # Its block holds the patches too.
    patch, block = int(case["patch"]), int(case["search"] + case["patch"])
    return lambda: nlmeans(
        samples, case["noise"], patch_radius=patch, block_radius=block, num_threads=threads, method="classic"
    )


def scale_of_crop(case: Case, whole: Samples, crop: Samples) -> float:
    """How much longer NLM takes on a whole volume. Counting the margin that a peer pads with errs in its favour."""
    margin = case.side("search") + case.side("patch")
    return math.prod((long + margin) / (short + margin) for long, short in zip(whole.shape, crop.shape))


NPP = Peer("NPP", npp, on_gpu=True)
CVCUDA = Peer("CV-CUDA", cvcuda, {"bilateral": DISC}, on_gpu=True)
CUPY = Peer("CuPy", cupy, on_gpu=True)
OPENCV = Peer("OpenCV", opencv, {"bilateral": DISC, "nlm": "integer weights from a table, and mirrored edges"})
SKIMAGE = Peer("scikit-image", skimage, {"nlm": "no Rician correction, and mirrored edges"}, threaded=False)
DIPY = Peer("DIPY", dipy, {"nlm": "its classic method, in f64, with the strength tied to the noise"})
