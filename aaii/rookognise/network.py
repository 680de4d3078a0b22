"""The Rookognise network (section 2.3). docs/rookognise.md lists which numbers are reconstructed."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from aaii.rookognise.inputs import BANDS, CHANNELS, FRAMES
from aaii.rookognise.layers import PCEN, Mish, MultiScaleDense, convolution
from aaii.rookognise.settings import Configuration, Size

_DROPOUT = 0.2
# Few frames hold a call of any one animal, and starting there spares the first epochs (Lin and others 2020).
_PRIOR_LOGIT = -2.0
_LONGEST_MEMORY = 100
_GUIDE_FRAMES = 81
PRESENCE_STRIDE = 125


class Encoder(nn.Module):
    """From (batch, 6, 80, T) to (batch, encoding, 1, T). Each output sees all 80 bands and 39 frames."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.pcen = PCEN(BANDS)
        self.standardise = nn.BatchNorm1d(CHANNELS * BANDS)
        self.layers = nn.Sequential(
            convolution(CHANNELS, size.first, (3, 3)),  # 78 bands
            convolution(size.first, size.first, (3, 3)),  # 76
            convolution(size.first, size.first, (3, 1), stride=(3, 1)),  # 25, pooled by stride
            convolution(size.first, size.filters, (3, 3), dilation=2),  # 23
            convolution(size.filters, size.filters, (3, 3), dilation=2),  # 21
            convolution(size.filters, size.across, (19, 3)),  # 3
            convolution(size.across, size.across, (3, 1), stride=(3, 1)),  # 1
            convolution(size.across, size.encoding, (1, 9), dilation=3),
        )

        first = self.layers[0][0].weight  # type: ignore[index]
        with torch.no_grad():  # start by hearing every microphone alike; training then tells them apart if that helps
            first.copy_(first[:, :1] / 2 + first / 8)

    def convolve(self, x: Tensor) -> Tensor:
        """Everything after the per-band layers. Pooling by 3 would drop the top band, so it is folded into the last."""
        x = self.layers[1](self.layers[0](x.contiguous(memory_format=torch.channels_last)))
        x = torch.cat([x[:, :, :-2], x[:, :, -2:].mean(2, keepdim=True)], dim=2)
        return self.layers[2:](x)

    def forward(self, power: Tensor) -> Tensor:
        return self.convolve(self.standardise(self.pcen(power).flatten(1, 2)).unflatten(1, (CHANNELS, BANDS)))


class FrameHead(nn.Module):
    """Pointwise convolution, spatial dropout, a bidirectional LSTM and a pointwise output: logits (batch, T, n)."""

    def __init__(self, size: Size, outputs: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(convolution(size.encoding, size.head, (1, 1)), nn.Dropout2d(_DROPOUT))
        self.lstm = nn.LSTM(size.head, size.lstm, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * size.lstm, outputs)
        nn.init.constant_(self.output.bias, _PRIOR_LOGIT)
        # The cells start with memories of 2 to 100 frames (Tallec and Ollivier 2018), since a name takes a whole call.
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias_hh"):
                forget = torch.empty(size.lstm).uniform_(2, _LONGEST_MEMORY).log()
                bias.data[: 2 * size.lstm] = torch.cat([1 - forget, forget])

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)[:, :, 0].transpose(1, 2)
        with torch.autocast(x.device.type, enabled=False):
            return self.output(self.lstm(x.float())[0])


class PresenceHead(nn.Module):
    """Three 1×9 convolutions of stride 5, one over the 7 steps left, and a pointwise output: logits (batch, 1, n)."""

    def __init__(self, size: Size, outputs: int) -> None:
        super().__init__()
        self.strided = nn.Sequential(
            *(convolution(width, size.head, (1, 9), (1, 5)) for width in (size.encoding, size.head, size.head))
        )
        summary = nn.Conv2d(size.head, size.head, (1, -(-FRAMES // PRESENCE_STRIDE)))
        summary.weight.data[:] = summary.weight.data[..., :1].clone()  # a call counts alike wherever it lies
        self.summary = nn.Sequential(summary, Mish(), nn.Dropout2d(_DROPOUT))
        self.output = nn.Conv2d(size.head, outputs, 1)

    def forward(self, steps: Tensor) -> Tensor:
        """From the output of ``strided``."""
        return self.output(self.summary(steps)).flatten(1)[:, None].float()


class Network(nn.Module):
    """Gives each task's probabilities. With ``sexes`` false there is no sex head."""

    def __init__(self, configuration: Configuration, size: Size, animals: int, sexes: bool) -> None:
        super().__init__()
        self.configuration = configuration
        self.encoder = Encoder(size)
        self.dense = MultiScaleDense(size.encoding, size.dense) if configuration.dense else nn.Identity()
        outputs = {"detection": 1, "sex": 2 * sexes, "presence": animals, "identity": animals}
        self.heads = nn.ModuleDict(
            {
                task: (PresenceHead if task == "presence" else FrameHead)(size, outputs[task])
                for task in configuration.tasks
                if outputs[task]
            }
        )
        self.guides = nn.ModuleDict(
            {
                task: nn.Conv2d(width, animals, 1)
                for task, width in (("presence", size.head), ("identity", size.encoding))
                if task in self.heads
            }
        )

    def forward(self, power: Tensor) -> dict[str, Tensor]:
        return self.guided(power)[0]

    def guided(self, power: Tensor) -> tuple[dict[str, Tensor], list[Tensor]]:
        """The probabilities, and in training the guides: logits for who calls, (batch, evenly spaced steps, animals).

        Guides are read from inside the network, where a loss reaches the encoder without being damped by the fusion.
        """
        plain = self.encoder(power)
        dense, outputs, guides = self.dense(plain), {}, []
        for task, head in self.heads.items():
            x = dense if task in self.configuration.dense else plain
            x = head.strided(x) if isinstance(head, PresenceHead) else x
            outputs[task] = (logits := head(x)).sigmoid()
            if self.training and task in self.guides:
                guide = self.guides[task](x)[:, :, 0].float()
                if task == "identity":
                    guide = functional.avg_pool1d(guide, _GUIDE_FRAMES, 1, _GUIDE_FRAMES // 2, count_include_pad=False)
                    guides.append(logits)
                guides.append(guide.transpose(1, 2))
        if self.configuration.fusion != "none":
            fuse = torch.mul if self.configuration.fusion == "product" else torch.minimum
            outputs["identity"] = reduce(fuse, [outputs["identity"], outputs["detection"], outputs["presence"]])
            if "sex" in outputs:
                outputs["sex"] = fuse(outputs["sex"], outputs["detection"])
        return outputs, guides
