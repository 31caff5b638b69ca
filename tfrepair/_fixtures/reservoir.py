"""Which items of a series TensorBoard's original reservoir keeps.

Its draws depend on the count alone, so the answer is known before any value is read. When a series
grows, the sample holds only items that it held before, and new ones.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tfrepair._fixtures.caps import ALL

_DRAWS_AT_ONCE = 1 << 18


def kept_indices(count: int, cap: int, keep_last: bool = True) -> NDArray[np.int64]:
    if cap == ALL or count <= cap:
        return np.arange(count, dtype=np.int64)
    return _draw(count, cap, keep_last)


@lru_cache(maxsize=32)
def _draw(count: int, cap: int, keep_last: bool) -> NDArray[np.int64]:
    random = np.random.RandomState([0])  # the same doubles as Python's random.Random(0)
    kept = list(range(cap))
    for start in range(cap, count, _DRAWS_AT_ONCE):
        items = np.arange(start, min(start + _DRAWS_AT_ONCE, count))
        slots = (random.random_sample(len(items)) * (items + 1)).astype(np.int64)
        enters = slots < cap
        for item, slot in zip(items[enters].tolist(), slots[enters].tolist(), strict=True):
            if keep_last:
                kept[-1] = item - 1
            del kept[slot]
            kept.append(item)
    if keep_last:
        kept[-1] = count - 1
    return np.array(kept, np.int64)
