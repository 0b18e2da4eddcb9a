import gc

import numpy as np
import pytest

# As in the command: searching the libraries' many objects for garbage would be much of the time.
gc.set_threshold(50_000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
