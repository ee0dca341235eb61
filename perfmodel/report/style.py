"""The look that every figure shares. The colours are Okabe and Ito's, safe for colour blindness."""

from __future__ import annotations

import functools
import io
import itertools
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ..digits import rounded
from ..errors import Error
from ..files.text import replacing
from ..hardware.kinds import CoreKind

P = ParamSpec("P")

BLUE, ORANGE, GREEN, PURPLE, SKY, RED, YELLOW = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#F0E442",
)
GREY = "#666666"
MARKERS = "osD^vP*"
_PIPE_COLOURS = {"S": PURPLE, "MTE2": SKY, "V": ORANGE, "MTE3": GREEN, "M": RED, "MTE1": YELLOW}
_OTHER_PIPE_COLOURS = ("#999933", BLUE)

_CHARACTERS_AN_INCH = 12

_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a name with dollar signs is still a name
}


def pipe_colours(kind: CoreKind) -> dict[str, str]:
    """A pipe has one colour on every kind of core."""
    others = itertools.cycle(_OTHER_PIPE_COLOURS)
    return {name: _PIPE_COLOURS.get(name) or next(others) for name in kind.pipe_names}


def styled(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw with the shared settings, leaving the user's own matplotlib settings as they are."""

    @functools.wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with matplotlib.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return wrapper


class Mark(NamedTuple):
    """A point of some axes, and what a report says when the reader points at it."""

    axes: Axes
    x: float
    y: float
    name: str


class Picture(Figure):
    """A figure that knows its marks, and that a notebook shows without pyplot having been used."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        FigureCanvasAgg(self)
        self.marks: list[Mark] = []

    def _repr_png_(self) -> bytes:
        return png_of(self)


def png_of(figure: Figure) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context({"savefig.bbox": None}):  # cropping would move the marks
        figure.savefig(image, format="png")
    return image.getvalue()


def new_figure(width: float, height: float) -> Picture:
    return Picture(figsize=(width, height), dpi=110, layout="constrained")


def caption(figure: Figure, subject: str) -> None:
    """Say above a figure what ran, on which types and shapes, and on which chip."""
    width = int(figure.get_figwidth() * _CHARACTERS_AN_INCH)
    lines = textwrap.fill(shortened(subject, 2 * width - 20), width)
    figure.suptitle(lines, x=0.008, ha="left", size=9, color=GREY)


def plain_ticks(*axes: Axis) -> None:
    """Label logarithmic axes with ordinary numbers."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: rounded(value)))
        axis.set_minor_formatter(NullFormatter())


def enough_ticks(axis: Axis) -> None:
    """Tick between the powers of ten, on a logarithmic axis that holds few of them."""
    low, high = axis.get_view_interval()
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 10 * low else (1, 2, 3, 5, 7)))


def shortened(text: str, most: int) -> str:
    """Cut out the middle, since paths and settings differ as often at the end as at the start."""
    if len(text) <= most:
        return text
    tail = (most - 1) // 2
    return f"{text[: most - 1 - tail]}…{text[-tail:]}"


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise Error(f"{path} must end in .png, .svg or .pdf.")
    with replacing(path) as scratch:
        figure.savefig(scratch)
