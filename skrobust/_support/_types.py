"""The types of parameters that many public calls share."""

from typing import TypeAlias

import numpy as np

RandomStateLike: TypeAlias = int | np.random.RandomState | None
