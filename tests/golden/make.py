"""Write model files of the current format version, with their predictions: python tests/golden/make.py.

Run it once, when a format version is first released. Files of a released version never change.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import sparsemble
from sparsemble.io._model_file import FORMAT_VERSION


def mixed_table(n_rows, seed):
    """Return correlated numbers, a factor, a two-level factor and a flag, all with gaps, and a response."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 6)) + rng.normal(size=(n_rows, 1))
    X = pd.DataFrame(numbers.round(3), columns=["dose", "âge", "x3", "x4", "x5", "x6"])
    X["site"] = rng.choice(["north", "south", "Île"], n_rows)
    X["sex"] = rng.choice(["f", "m"], n_rows)
    X["treated"] = (rng.random(n_rows) < 0.5).astype(float)
    y = (
        2 * X["dose"]
        - X["âge"]
        + 4 * (X["site"] == "south")
        + 2 * (X["sex"] == "f")
        + rng.normal(size=n_rows)
    )
    return X.mask(rng.random(X.shape) < 0.1), y


def main():
    folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    X, y = mixed_table(80, seed=0)
    small = {"model_size": [3, 5], "max_sharing": 3, "shrinkage": 0.1, "n_models": 3, "random_state": 0}
    models = {
        "regressor": sparsemble.BestSplitRegressorCV(**small).fit(X, y),
        "classifier": sparsemble.BestSplitClassifierCV(**small).fit(X, np.where(y > 2, "high", "low")),
        "selector": sparsemble.ConditionedSubsetSelector(n_passes=50, random_state=0).fit(X, y),
    }
    rows = mixed_table(12, seed=1)[0]
    rows.to_csv(folder / "rows.csv", index=False)
    for name, model in models.items():
        sparsemble.save_model(model, folder / f"{name}.json")
    predictions = pd.DataFrame({name: model.predict(rows) for name, model in models.items()})
    predictions["probability"] = models["classifier"].predict_proba(rows)[:, 1]
    predictions.to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    main()
