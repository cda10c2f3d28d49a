"""The one name for a numpy array in annotations."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
