"""The choice of a back end. Nothing heavy is imported until it is chosen."""

import ctypes
import sys

from splicenet.baselines.spec import BaselineSpec
from splicenet.core.errors import UsageError
from splicenet.engine.backend import Backend
from splicenet.engine.workers import Workers
from splicenet.models.spec import ModuleSpec
from splicenet.weights.model import Model


def cuda_devices() -> int:
    """How many GPUs torch can use. Without a driver the answer comes without torch's second of start-up."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def use_cuda(device: str) -> bool:
    """Whether `auto`, `cpu` or `cuda` means a GPU here."""
    if device == "cuda" and not cuda_devices():
        raise UsageError("CUDA was asked for, but PyTorch finds no CUDA device. Use the cpu or auto device.")
    return device != "cpu" and cuda_devices() > 0


def make_backend(model: Model, device: str, workers: Workers) -> Backend:
    cuda = use_cuda(device) if device == "cuda" or not isinstance(model.spec, BaselineSpec) else False
    if isinstance(model.spec, BaselineSpec):
        from splicenet.engine.baseline import BaselineBackend

        return BaselineBackend(model.spec, model.members[0], workers)
    if isinstance(model.spec, ModuleSpec):
        import torch

        from splicenet.engine.plain import PlainBackend

        torch.set_num_threads(workers.count)
        return PlainBackend(model, device="cuda" if cuda else "cpu")
    if cuda:
        from splicenet.engine.device.backend import DeviceBackend

        return DeviceBackend(model, [f"cuda:{index}" for index in range(cuda_devices())])
    from splicenet.engine.cpu.backend import CpuBackend

    return CpuBackend(model.spec, model.members, workers)
