"""Training (sections 2.4 and 2.5): focal loss, Ranger21 under a halving cyclic rate, early stopping, checkpoints."""

import pickle
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import Ranger21
from sklearn.metrics import precision_recall_curve
from torch import Tensor

from aaii.progress import bar, log
from aaii.recipes.frames import Frames, areas, targets
from aaii.rookognise.inputs import FRAMES, padded
from aaii.rookognise.network import PRESENCE_STRIDE, Network
from aaii.rookognise.sampler import Sampler
from aaii.rookognise.settings import SIZES, Settings
from aaii.rookognise.tracks import Example

GAMMA, SMOOTHING, WEIGHT_DECAY = 2, 0.05, 1e-4
LOWEST_RATE, CYCLE_EPOCHS, PATIENCE = 1e-6, 6, 15


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


def mixed_precision(where: torch.device) -> AbstractContextManager[Any]:
    """16-bit arithmetic where the hardware has it. Elsewhere it would be emulated, and slower."""
    native = (
        torch.cuda.is_bf16_supported(False) if where.type == "cuda" else where.type == "cpu" and _cpu_has_bfloat16()
    )
    return torch.autocast(where.type, torch.bfloat16, enabled=native)


def _cpu_has_bfloat16() -> bool:
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def focal_loss(probability: Tensor, label: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy against labels of 0.05 and 0.95, scaled down by the square of how nearly right each output is.

    It is summed over a head's outputs. Averaged, naming 17 animals would weigh a seventeenth of detecting them.
    """
    p, y = probability.clamp(1e-6, 1 - 1e-6), SMOOTHING + (1 - 2 * SMOOTHING) * label
    return (weight * (y * (1 - p) + (1 - y) * p) ** GAMMA * -(y * p.log() + (1 - y) * (1 - p).log())).sum(-1).mean()


def guide_loss(logits: Tensor, active: Tensor) -> Tensor:
    """Cross-entropy over the animals, at the steps where one known animal calls alone."""
    active = active[:, :: 1 if logits.shape[1] == FRAMES else PRESENCE_STRIDE]
    alone = active[..., :-1] * (active.sum(-1, keepdim=True) == 1)
    return -(alone * logits.log_softmax(-1)).sum() / alone.sum().clamp(min=1)


def learning_rate(epoch: float, highest: float) -> float:
    """A triangle every six epochs, whose peak halves each time."""
    cycle, phase = divmod(epoch / CYCLE_EPOCHS, 1)
    return LOWEST_RATE + (highest / 2**cycle - LOWEST_RATE) * (1 - abs(2 * phase - 1))


def run(network: Network, windows: Sequence[np.ndarray]) -> list[Frames]:
    """Each task's scores for windows of up to 800 frames, one at a time so that none affects another."""
    where, found = next(network.parameters()).device, []
    with torch.inference_mode():
        for power in windows:
            outputs = network(torch.from_numpy(padded(power))[None].to(where))
            found.append({task: scores[0, : power.shape[2]].cpu().numpy() for task, scores in outputs.items()})
    return found


def train(
    network: Network,
    sampler: Sampler,
    validation: list[Example],
    sexes: Sequence[str],
    settings: Settings,
    seed: int,
    checkpoint: Path | None,
) -> dict[str, Any]:
    """Train in place, leaving the best epoch's weights. Gives the best ``epoch``, its ``auprc`` and its
    ``threshold``.
    """
    size, epochs = SIZES[settings.size], settings.epochs
    where, steps = device(), -(-len(sampler) // size.batch)
    network.to(where)
    optimiser = Ranger21(
        network.parameters(), epochs * steps, size.rate, disable_lr_scheduler=True, weight_decay=WEIGHT_DECAY
    )
    state: dict[str, Any] = {
        "epochs": 0,
        "best": {"epoch": 0, "auprc": -1.0, "threshold": 0.5},
        "weights": network.state_dict(),
    }
    if checkpoint is not None:
        with suppress(FileNotFoundError, RuntimeError, EOFError, pickle.UnpicklingError):  # without one, start afresh
            state = torch.load(checkpoint, map_location=where, weights_only=True)
            network.load_state_dict(state["network"])
            optimiser.load_state_dict(state["optimiser"])
            log.info("Resuming after epoch %d", state["epochs"])
    while (epoch := state["epochs"]) < epochs and epoch - state["best"]["epoch"] < PATIENCE:
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        network.train()
        total = 0.0
        with bar(f"Epoch {epoch + 1}", steps) as advance:
            for step, numbers in enumerate(np.array_split(rng.permutation(len(sampler)), steps)):
                optimiser.param_groups[0]["lr"] = learning_rate(epoch + step / steps, size.rate)
                loss = _loss(network, [sampler.draw(number, rng) for number in numbers], sexes, not settings.plain)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.item() / steps
                advance(1)
        network.eval()
        auprc, threshold = _validate(network, validation, sexes)
        log.info("Epoch %d: loss %.4f, validation AUPRC %.3f", epoch + 1, total, auprc)
        if not auprc < state["best"]["auprc"]:  # with nothing to validate on, the last epoch stands
            state |= {
                "best": {"epoch": epoch + 1, "auprc": auprc, "threshold": threshold},
                "weights": deepcopy(network.state_dict()),
            }
        state |= {"epochs": epoch + 1, "network": network.state_dict(), "optimiser": optimiser.state_dict()}
        if checkpoint is not None:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            with checkpoint.with_suffix(".part").open("wb") as partial:
                torch.save(state, partial)
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.load_state_dict(state["weights"])
    network.eval()
    return dict(state["best"])


def _loss(network: Network, examples: list[Example], sexes: Sequence[str], guided: bool) -> Tensor:
    where = next(network.parameters()).device
    active = np.stack([np.pad(own, ((0, FRAMES - len(own)), (0, 0))) for _, own in examples])
    labels, weights = zip(*(targets(own, sexes, FRAMES) for own in active), strict=True)
    with mixed_precision(where):
        outputs, guides = network.guided(torch.from_numpy(np.stack([padded(power) for power, _ in examples])).to(where))

    def batched(parts: Sequence[Frames], task: str) -> Tensor:
        return torch.from_numpy(np.stack([part[task] for part in parts])).to(where, torch.float32)

    losses = [focal_loss(scores, batched(labels, task), batched(weights, task)) for task, scores in outputs.items()]
    if guided:
        losses += [guide_loss(logits, torch.from_numpy(active).to(where, torch.float32)) for logits in guides]
    return torch.stack(losses).sum()


def _validate(network: Network, examples: list[Example], sexes: Sequence[str]) -> tuple[float, float]:
    """The AUPRC of the identity task, or of the only task; and the detection threshold with the best F1."""
    if not examples:
        return float("nan"), 0.5
    scores, truth = (
        run(network, [power for power, _ in examples]),
        [targets(active, sexes, FRAMES) for _, active in examples],
    )

    def gathered(task: str) -> list[np.ndarray]:
        return [np.concatenate([part[task] for part in parts]) for parts in (scores, *zip(*truth, strict=True))]

    threshold = 0.5
    if "detection" in network.heads and 0 < (found := gathered("detection"))[1].mean() < 1:
        precision, recall, thresholds = precision_recall_curve(found[1][:, 0], found[0][:, 0])
        threshold = float(thresholds[(precision * recall / (precision + recall + 1e-12))[:-1].argmax()])
    return areas(*gathered(list(network.heads)[-1]))[1], threshold
