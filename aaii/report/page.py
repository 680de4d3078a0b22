"""Offline HTML pages: templates, and the figures inside them."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from aaii import __version__
from aaii.evaluation import verdict
from aaii.evaluation.checks import as_percent, as_share_of_lead
from aaii.words import counted, percent

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999"]
_STYLE: Any = {
    "font.size": 8.5, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42, "text.parse_math": False, "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(color=COLOURS),
}  # fmt: skip
_HEADING = re.compile(r"<h2>(.*?)</h2>")


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _number(value: float, form: str = ".3f") -> str:
    return re.sub("^-", "−", format(value, f"z{form}")) if np.isfinite(value) else "–"


def _anchor(heading: str) -> str:
    return re.sub(r"\W+", "-", heading.lower())


def _headings(body: str) -> list[tuple[str, Markup]]:
    """The anchor and text of each section. Users' text is escaped by now, so it holds no tags."""
    return [(_anchor(text), Markup(text)) for text in _HEADING.findall(body)]


def _anchored(body: str) -> Markup:
    return Markup(_HEADING.sub(lambda found: f'<h2 id="{_anchor(found[1])}">{found[1]}</h2>', str(body)))


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill a template. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aaii.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number, "counted": counted, "percent": percent, "as_percent": as_percent,
        "as_share_of_lead": as_share_of_lead, "headings": _headings, "anchored": _anchored,
    }  # fmt: skip
    page = environment.get_template(template).render(version=__version__, verdicts=verdict, **values)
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
        return data_url("image/png", picture.getvalue())

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        yield keep
