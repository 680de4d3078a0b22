"""The configurations of Martin and others (2022, Table 1), and the sizes of network."""

from dataclasses import dataclass

from aaii.errors import InputError

TASKS = ("detection", "sex", "presence", "identity")


@dataclass(frozen=True)
class Size:
    """Filters in the encoder's first and later convolutions, the one across the bands, its output, each dense
    convolution and each head; the LSTM's width each way; the examples in a batch; the peak learning rate; and the
    fewest examples in an epoch.
    """

    first: int
    filters: int
    across: int
    encoding: int
    dense: int
    head: int
    lstm: int
    batch: int
    rate: float
    epoch: int


SIZES = {
    "full": Size(64, 128, 128, 512, 64, 128, 128, 2, 3e-3, 400),
    "small": Size(8, 16, 64, 128, 16, 64, 32, 2, 1e-2, 400),
    "tiny": Size(8, 8, 32, 48, 8, 24, 16, 2, 1e-2, 60),
}


@dataclass(frozen=True)
class Configuration:
    """Which ``tasks`` have a head, which of those are fed by the dense module, and how their outputs are fused."""

    tasks: tuple[str, ...]
    dense: tuple[str, ...]
    fusion: str = "none"
    random_channel: bool = False


_SHORT = dict(zip(("Det", "Sex", "Pres", "Id"), TASKS, strict=True))
_DENSE = ("presence", "identity")
CONFIGURATIONS = {
    f"ST_{short}{suffix}": Configuration((task,), (task,) if suffix else ())
    for short, task in _SHORT.items()
    for suffix in ("", "_MSD")
} | {
    "MT_None": Configuration(TASKS, _DENSE),
    "MT_Product": Configuration(TASKS, _DENSE, "product"),
    "MT_Min": Configuration(TASKS, _DENSE, "minimum"),
    "Rookognise_RC": Configuration(TASKS, _DENSE, "product", random_channel=True),
}


@dataclass(frozen=True)
class Settings:
    """``mixing`` adds our stratified background mixing. ``plain`` trains as the paper does, with neither packed
    examples nor guides.
    """

    size: str = "full"
    configuration: str = "MT_Product"
    mixing: bool = False
    plain: bool = False
    epochs: int = 50

    @classmethod
    def parse(cls, name: str, epochs: int | None) -> "Settings":
        """From a name such as ``rookognise-small-mix`` or ``rookognise-st_id_msd``."""
        words = {size: ("size", size) for size in SIZES} | {
            key.lower(): ("configuration", key) for key in CONFIGURATIONS
        }
        words |= {"rc": ("configuration", "Rookognise_RC"), "mix": ("mixing", "yes"), "plain": ("plain", "yes")}
        if unknown := [word for word in name.split("-")[1:] if word not in words]:
            raise InputError(
                f"'{unknown[0]}' means nothing in the recipe '{name}'. After 'rookognise-' may come: "
                f"{', '.join(words)}."
            )
        chosen = dict(words[word] for word in name.split("-")[1:])
        return cls(
            chosen.get("size", "full"),
            chosen.get("configuration", "MT_Product"),
            "mixing" in chosen,
            "plain" in chosen,
            epochs or 50,
        )
