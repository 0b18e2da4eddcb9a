from pathlib import Path

import pandas as pd
import pytest

from sparsemble import load_model
from sparsemble.io._model_file import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_files_predict_as_they_did(version):
    folder = Path(__file__).parent / f"format-{version}"
    rows, stored = pd.read_csv(folder / "rows.csv"), pd.read_csv(folder / "predictions.csv")
    models = {name: load_model(folder / f"{name}.json") for name in ("regressor", "classifier", "selector")}
    now = pd.DataFrame({name: model.predict(rows) for name, model in models.items()})
    now["probability"] = models["classifier"].predict_proba(rows)[:, 1]
    pd.testing.assert_frame_equal(now, stored, rtol=1e-9)
    for model in models.values():
        assert rows[model.used_features_].isna().any(axis=None)
        assert "site" in model.used_features_
        assert set(model.summary()["variable"]) == set(rows)
