"""Whether this machine has an NVIDIA GPU for us, and if it cannot be used, why not."""

import ctypes
import os
from pathlib import Path
from typing import Literal

from jurystream.errors import JurystreamError

Device = Literal["auto", "cpu", "cuda"]
DRIVER = "libcuda.so.1"
DEVICE_FILES = Path("/dev")
LEAST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version


class GpuError(JurystreamError):
    pass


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
    raise GpuError(
        f"the GPU cannot be used: {_cause(torch.version.cuda)}. To use the CPU, set CUDA_VISIBLE_DEVICES=-1"
    )


def _cause(torch_cuda: str | None) -> str:
    if not torch_cuda:
        return "this torch was built without CUDA"
    if (has := driver_cuda()) is None:
        return f"the driver's {DRIVER} is not found. Add its folder to LD_LIBRARY_PATH"
    if has < (needs := int(torch_cuda.partition(".")[0])):
        driver = f"driver {LEAST_DRIVER[needs]} or newer" if needs in LEAST_DRIVER else "a newer driver"
        return f"the driver runs CUDA {has}, but torch is built for CUDA {needs}, which needs {driver}"
    return "CUDA finds no device. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
