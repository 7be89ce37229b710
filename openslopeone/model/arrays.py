"""The name of an array's type, for modules that may need no library but NumPy."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
