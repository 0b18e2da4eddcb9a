import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsemble import load_model


def test_released_files_predict_as_they_did():
    folder = Path(__file__).parent / "format-1"
    rows, stored = pd.read_csv(folder / "rows.csv"), pd.read_csv(folder / "predictions.csv")
    models = {name: load_model(folder / f"{name}.json") for name in ("regressor", "classifier", "selector")}
    now = pd.DataFrame({name: model.predict(rows) for name, model in models.items()})
    now["probability"] = models["classifier"].predict_proba(rows)[:, 1]
    pd.testing.assert_frame_equal(now, stored, rtol=1e-9)
    for model in models.values():
        assert rows[model.used_features_].isna().any(axis=None)
        assert "site" in model.used_features_
        assert set(model.summary()["variable"]) == set(rows)


def test_the_documented_steps_give_the_stored_predictions():
    folder = Path(__file__).parent / "format-1"
    file, rows = json.loads((folder / "regressor.json").read_text()), pd.read_csv(folder / "rows.csv")
    columns = []
    for name in file["recipe"]["names"]:
        if (levels := file["recipe"]["levels"].get(name)) is None:
            columns.append(rows[name])
        else:
            indicated = levels[1:] if len(levels) == 2 else levels
            columns += [np.where(rows[name].isin(levels), rows[name] == level, np.nan) for level in indicated]
    mean, scale, noise, loadings = (
        np.array(file["imputer"][k]) for k in ("mean", "scale", "noise", "loadings")
    )
    ensemble, scores = file["ensemble"], []
    for x in np.column_stack(columns):
        seen = ~np.isnan(x) & (scale > 0)
        z, W = (x - mean)[seen] / scale[seen], loadings[seen]
        factors = np.linalg.solve(np.eye(W.shape[1]) + W.T / noise[seen] @ W, W.T / noise[seen] @ z)
        filled = np.where(np.isnan(x), mean + scale * (loadings @ factors), x)[ensemble["columns"]]
        scores.append(ensemble["weights"] @ (ensemble["coefs"] @ filled + ensemble["intercepts"]))
    assert loadings.any()
    assert scores == pytest.approx(list(pd.read_csv(folder / "predictions.csv")["regressor"]))
