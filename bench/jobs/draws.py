"""The arrays that both NumPy mappers emit."""

import numpy as np

KEYS = 100_000
BATCH = 50_000


def draw(seed: str) -> tuple[np.ndarray, np.ndarray]:
    """Integer keys and positive values."""
    rng = np.random.default_rng(int(seed))
    return rng.integers(0, KEYS, BATCH), rng.integers(1, 1000, BATCH)
