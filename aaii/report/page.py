"""Offline HTML pages: templates, and figures and audio inside them."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import soundfile
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.rcsetup import cycler

from aaii import __version__
from aaii.audio.read import resample
from aaii.audio.sounds import Sound
from aaii.features.band import Band
from aaii.features.spectrogram import stft, window
from aaii.features.voice import frame_and_hop

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999"]
_STYLE: Any = {
    "font.size": 8.5, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42, "text.parse_math": False, "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(color=COLOURS),
}  # fmt: skip
_PLAYBACK_RATE, _LONGEST_PLAYBACK_S, _HIGHEST_AUDIBLE_HZ = 44_100, 12, 16_000


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _number(value: float, form: str = ".3f") -> str:
    return format(value, form) if np.isfinite(value) else "–"


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill a template. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aaii.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    page = environment.get_template(template).render(version=__version__, **values)
    path.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


@contextmanager
def gallery(folder: Path | None, synthetic: bool) -> Iterator[Callable[[str, Figure], str]]:
    """Set the house style, and yield a function that saves a figure as PDF and PNG and gives it as a data URL."""

    def keep(name: str, figure: Figure) -> str:
        if synthetic:
            figure.suptitle("SYNTHETIC DATA", x=0.995, ha="right", fontsize=7, color="#b00020")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=200, pil_kwargs={"compress_level": 3})
        if folder:
            folder.mkdir(exist_ok=True)
            (folder / f"{name}.png").write_bytes(picture.getvalue())
            figure.set_layout_engine("none")  # already laid out
            figure.savefig(folder / f"{name}.pdf", dpi=300, metadata={"CreationDate": None})
        return _data_url("image/png", picture.getvalue())

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        yield keep


@dataclass(frozen=True)
class Specimen:
    """A clip for a page: its spectrogram and audio as data URLs, and what the axes span."""

    caption: str
    picture: str
    audio: str
    scale: str

    @classmethod
    def of(cls, sound: Sound, caption: str, band: Band) -> "Specimen":
        slowed = int(np.ceil(band.high_hz / _HIGHEST_AUDIBLE_HZ))
        samples = sound.mono(band.rate)[: _LONGEST_PLAYBACK_S * band.rate // slowed]
        size, hop = frame_and_hop(band)
        spectrum = stft(samples, window(size, 0.5), max(hop // 4, len(samples) // 500, 1))
        first, last = (round(hertz * size / band.rate) for hertz in (band.low_hz, band.high_hz))
        levels = 20 * np.log10(np.abs(spectrum[:, first : last + 1]).T + 1e-9)
        picture, audio = io.BytesIO(), io.BytesIO()
        top = levels.max()
        imsave(
            picture,
            levels,
            vmin=min(max(top - 60, np.median(levels) - 3), top - 20),
            vmax=top,
            cmap="gray_r",
            origin="lower",
            format="jpeg",
        )
        playable = resample(samples * (0.7 / np.abs(samples).max(initial=1e-9)), band.rate, _PLAYBACK_RATE * slowed)
        soundfile.write(audio, np.pad(playable, (0, 2_048)), _PLAYBACK_RATE, format="MP3")
        scale = f"{len(samples) / band.rate:.2g} s, {band.low_hz / 1000:.2g}–{band.high_hz / 1000:.3g} kHz"
        scale += f", played {slowed} times slower" * (slowed > 1)
        return cls(
            caption, _data_url("image/jpeg", picture.getvalue()), _data_url("audio/mpeg", audio.getvalue()), scale
        )


def clip_caption(row: Any) -> str:
    """Where a clip is, briefly."""
    return Path(row.path).name + (f" at {row.start:g} s" if row.start > 0 else "")
