import numpy as np
import pandas as pd
import pytest
from pages import AWKWARD_NAMES


@pytest.fixture(scope="package")
def table():
    """Awkwardly named predictors that matter, noise, a factor and a gap."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((60, 12)), columns=[*AWKWARD_NAMES, *"abcdefg"])
    X["site"] = rng.choice(["<b>north</b>", "$south$", "east"], 60)
    y = X[AWKWARD_NAMES] @ [3, -2, 2, 2, 2] + 5 * (X["site"] == "$south$") + rng.standard_normal(60)
    X.loc[3, "a"] = np.nan
    return X, y.rename("<i>$y$</i>")
