"""The colours of a distortion map."""

import numpy as np

from saga_engine.arrays import Array

PALETTE: Array = np.array(
    [(0.96, 0.95, 0.93), (1.00, 0.90, 0.42), (0.99, 0.66, 0.18), (0.93, 0.33, 0.12), (0.72, 0.05, 0.10)]
)
"""Evenly spaced sRGB stops, from no change to the most."""


def colourise(values: Array, upper: float) -> Array:
    """sRGB colours in [0, 1] for values from 0 to `upper`: (n,) -> (n, 3). Larger values get the last colour."""
    share = np.asarray(values) / upper if upper > 0 else np.greater(values, 0).astype(float)
    stops = np.linspace(0, 1, len(PALETTE))
    return np.stack([np.interp(share, stops, channel) for channel in PALETTE.T], axis=-1)
