"""The network's uncommon layers (sections 2.3 and 2.4). Tensors are (batch, channels, bands, frames)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_RENORMALISATION_RAMP = 150


class PCEN(nn.Module):
    """Per-channel energy normalisation (Wang and others 2017), with all four parameters learnt for each band."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.smoothing = nn.Parameter(torch.full((bands, 1), 0.015).logit())
        self.logs = nn.Parameter(torch.tensor([0.8, 2.0, 0.3]).log()[:, None, None].repeat(1, bands, 1))

    def forward(self, power: Tensor) -> Tensor:
        with torch.autocast(power.device.type, enabled=False):
            energy = power.float() * 2.0**24
            gain, bias, root = self.logs.exp()
            # Powers are taken through logarithms, which is several times faster on a CPU.
            levelled = energy * torch.exp(-gain * torch.log(1.0 + self.smooth(energy)))
            return torch.exp(root * torch.log(levelled + bias)) - bias**root

    def smooth(self, energy: Tensor, block: int = 40) -> Tensor:
        """M[t] = (1 − s)·M[t − 1] + s·E[t], from M[−1] = the first block's mean, a block of frames at a time."""
        rate, frames = self.smoothing.sigmoid(), energy.shape[-1]
        steps = torch.arange(block, device=energy.device)
        lags = steps[None, :] - steps[:, None]
        kernel = rate[..., None] * (1 - rate[..., None]) ** lags.clamp(min=0) * (lags >= 0)
        blocks = functional.pad(energy, (0, -frames % block)).unflatten(-1, (-1, block))
        within, fading = torch.einsum("bcfnt,ftu->bcfnu", blocks, kernel), (1 - rate) ** (steps + 1)
        carried = [energy[..., :block].mean(-1)]
        for ends in within[..., :-1, -1].unbind(-1):
            carried.append(ends + carried[-1] * fading[:, -1])
        return (within + torch.stack(carried, -1)[..., None] * fading[:, None]).flatten(-2)[..., :frames]


class BatchRenorm(nn.Module):
    """Batch renormalisation (Ioffe 2017): batch statistics, corrected towards the running ones within widening
    limits.
    """

    mean: Tensor
    variance: Tensor
    steps: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(features)), nn.Parameter(torch.zeros(features))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("variance", torch.ones(features))
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return functional.batch_norm(x, self.mean, self.variance, self.weight, self.bias)
        with torch.no_grad():
            mean, variance = torch.batch_norm_update_stats(x, None, None, 0.0)
            mean, variance, running = mean.float(), variance.float(), (self.variance + 1e-5).sqrt()
            ramp = min(1.0, float(self.steps) / _RENORMALISATION_RAMP)
            scale = ((variance + 1e-5).sqrt() / running).clamp(1 / (1 + 2 * ramp), 1 + 2 * ramp)
            shift = ((mean - self.mean) / running).clamp(-5 * ramp, 5 * ramp)
            self.steps += 1
            momentum = max(0.05, 1 / float(self.steps))
            self.mean.lerp_(mean, momentum)
            self.variance.lerp_(variance, momentum)
        return functional.batch_norm(x, None, None, self.weight * scale, self.bias + self.weight * shift, training=True)


class _Mish(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        rest = torch.sigmoid(-x).square_()
        gate = (1 - rest).div_(rest.add_(1))
        context.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        x, gate = context.saved_tensors
        slope = torch.sigmoid(x).mul_(x)
        return slope.addcmul_(slope, gate.square(), value=-1).add_(gate).mul_(gradient)


class Mish(nn.Module):
    """x·tanh(softplus(x)) (Misra 2019), by way of one sigmoid: torch's own took half of a CPU's training time."""

    def forward(self, x: Tensor) -> Tensor:
        return _Mish.apply(x) if x.device.type == "cpu" else functional.mish(x)


def convolution(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1), dilation: int = 1
) -> nn.Sequential:
    """Convolution, batch renormalisation and Mish. Time is padded to keep its length, and bands are not."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (0, dilation * (kernel[1] // 2)), (1, dilation), bias=False)
    return nn.Sequential(layer, BatchRenorm(outputs), Mish())


class MultiScaleDense(nn.Module):
    """Two blocks of three parallel 1×3 convolutions, dilated by 1, 2 and 4, each seeing all that came before."""

    def __init__(self, width: int, filters: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.ModuleList(
                convolution(width + 3 * filters * block, filters, (1, 3), dilation=rate) for rate in (1, 2, 4)
            )
            for block in range(2)
        )
        self.merge = convolution(width + 6 * filters, width, (1, 1))

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = torch.cat([x, *(layer(x) for layer in block.children())], dim=1)
        return self.merge(x)
