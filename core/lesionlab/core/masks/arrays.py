"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# These names document rather than check.
Pixels = NDArray[Any]  # uint8 (H, W, 3), RGB, in the displayed orientation
Mask = NDArray[Any]  # uint8 (H, W): 0 is background, any other value a lesion's label
Floats = NDArray[Any]  # float32
