"""Plots, as SVG whose text the browser sets."""

import io
import warnings
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import Any

import numpy as np

from saga_engine.arrays import Array
from saga_engine.audit.findings import Picture

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "saga",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def plot(caption: str, draw: Callable[[Any], None], data: Mapping[str, object]) -> Picture:
    """`draw` is given the axes."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, content = Figure(figsize=(7, 3.8), layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(caption, "image/svg+xml", content.getvalue(), data)


def curves(
    caption: str,
    lines: Mapping[str, tuple[Array, Array]],
    xlabel: str,
    ylabel: str,
    steps: bool = False,
    **settings: Any,
) -> Picture:
    """A line for each name. `settings` are those of matplotlib's axes."""

    def draw(axes: Any) -> None:
        # Dashes keep a line visible under one that coincides with it.
        for (name, (x, y)), dashes in zip(lines.items(), cycle(("-", "--", ":"))):
            axes.plot(x, y, dashes, label=name, drawstyle="steps-post" if steps else "default", linewidth=2)
        axes.set(xlabel=xlabel, ylabel=ylabel, **settings)
        axes.grid(alpha=0.25)
        axes.legend()

    data = {name: {xlabel: np.asarray(x).tolist(), ylabel: np.asarray(y).tolist()} for name, (x, y) in lines.items()}
    return plot(caption, draw, data)
