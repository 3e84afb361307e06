"""Whether this machine has an NVIDIA GPU for us, and if it cannot be used, why not."""

import ctypes
import os
import re
from pathlib import Path
from typing import Literal

from jurystream.errors import JurystreamError

Device = Literal["auto", "cpu", "cuda"]
DRIVER = "libcuda.so.1"
DEVICE_FILES = Path("/dev")
LEAST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
UNUSABLE = "the GPU cannot be used"
FAILURES = {  # by the words of CUDA, cuBLAS and torch
    "no kernel image|ARCH_MISMATCH": "the card does not suit this torch. Install one that is built for it",
    "CUDA.*out of memory|CUBLAS_STATUS_(ALLOC_FAILED|NOT_INITIALIZED)": "its memory is full. See nvidia-smi",
    "CUDA|CUBLAS|CUDNN": "CUDA failed",
}


class GpuError(JurystreamError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{UNUSABLE}: {cause}. To use the CPU, set JURYSTREAM_DEVICE=cpu or device='cpu'")


def driver_cuda() -> int | None:
    """The major CUDA version that the driver runs. The loader looks for it, so LD_LIBRARY_PATH counts."""
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def uses_gpu(device: Device) -> bool:
    """A GPU that is there but unusable is an error: falling back to the CPU would only show as lag."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    present = any(DEVICE_FILES.glob("nvidia[0-9]*"))
    if device == "cpu" or (device == "auto" and (hidden or not (present or driver_cuda()))):
        return False
    import torch

    if torch.cuda.is_available():
        return True
    if device == "auto" and not present:  # a driver with no card
        return False
    raise GpuError(_cause(torch.version.cuda))


def blame_the_gpu(failure: str) -> None:
    """Raise if it was the card that kept a model from loading. Some faults show only when a kernel runs."""
    for words, cause in FAILURES.items():
        if re.search(words, failure):
            raise GpuError(f"{cause} ({failure.splitlines()[0][:200]})")


def _cause(torch_cuda: str | None) -> str:
    if not torch_cuda:
        return "this torch was built without CUDA"
    if (has := driver_cuda()) is None:
        return f"the driver's {DRIVER} is not found. Add its folder to LD_LIBRARY_PATH"
    if has < (needs := int(torch_cuda.partition(".")[0])):
        driver = f"driver {LEAST_DRIVER[needs]} or newer" if needs in LEAST_DRIVER else "a newer driver"
        return f"the driver runs CUDA {has}, but torch is built for CUDA {needs}, which needs {driver}"
    return "CUDA finds no device. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
