"""The convolution in plain torch operations, for any device."""

import torch

from splicenet.engine.device.program import DeviceLayer, Launch, activate, locate
from splicenet.engine.plan import HI, LO, OWN

_GATHERED = 1 << 26
"""Bands are taken in rounds whose gathered inputs have at most this many values."""


class TorchKernels:
    """Values are stored as `dtype`, and multiplied in float32."""

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype

    def group(self, channels: int) -> int:
        return 8

    def convolve(self, layer: DeviceLayer, launch: Launch) -> None:
        members, depth, _ = layer.weights.shape
        channels, dilation, device = launch.source.shape[-1], layer.layer.dilation, launch.job.device
        steps = torch.arange(max(-(-depth // channels), layer.group), device=device) * dilation
        each = max(_GATHERED // (members * depth), 1)
        for begin in range(0, len(launch.job), each):
            job = launch.job[begin : begin + each]
            span = launch.spans[launch.node][:, job, None]
            band = (torch.arange(begin, begin + len(job), device=device) - launch.first_band[job])[:, None]
            start = span[LO] + band // dilation * (layer.group * dilation) + band % dilation
            inputs = torch.minimum(start + steps, span[HI] + 2 * layer.layer.radius - 1) - layer.layer.radius
            rows = locate(launch.spans[layer.layer.source][:, job, None], inputs)
            gathered = launch.source.index_select(1, rows.flatten()).view(members, len(job), -1)[..., :depth]
            y = (gathered.float() @ layer.weights.float()).view(members, -1, channels) + layer.constants[:, :1]
            outputs = start + steps[: layer.group]
            if layer.layer.residual is not None:
                rows = locate(launch.spans[layer.layer.residual][:, job, None], torch.minimum(outputs, span[HI] - 1))
                y += launch.raw.index_select(1, rows.flatten())
            rows = torch.where(outputs < span[HI], outputs + span[OWN], -1).flatten()
            if layer.keep_raw:
                launch.raw[:, rows] = y.to(launch.raw.dtype)
            if layer.leak is not None:
                launch.active[:, rows] = activate(y, layer.constants, layer.leak).to(launch.active.dtype)
