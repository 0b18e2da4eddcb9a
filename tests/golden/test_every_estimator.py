"""The files of every release, for every estimator: they answer as they did, and refit to the same."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from golden.make import answers, fitted, response_of, run
from sklearn.base import clone

from sparsemble import assess, load_model, save_model

HERE = Path(__file__).parent
STORED = {
    path.parent / f"{name}.json": case
    for path in sorted(HERE.glob("format-*/*/answers.json"))
    for name, case in json.loads(path.read_text()).items()
}
# Fits that a later release improves on purpose. Their files must still answer as they did.
IMPROVED = {"format-1/BestSplitClassifierCV", "format-1/BestSplitRegressorCV"}
IMPROVED |= {
    # Two labels get a logistic model, and no longer a line cut to [0, 1].
    f"format-1/{name}Selector-labels"
    for name in ("ConditionedSubset", "Knockoff", "Lasso", "RandomSubset", "Stepwise")
}
# Coefficients are pooled over the chains' own draws of the gaps.
IMPROVED |= {"format-1/ConditionedSubsetSelector", "format-2/ConditionedSubsetSelector"}
IMPROVED |= {"format-2/ConditionedSubsetSelector-labels"}
IMPROVED |= {f"format-2/selector-{name}" for name in ("fdr", "class", "count", "time")}
# A spectrum gets its preprocessing, and the blend has fewer members.
IMPROVED |= {f"format-2/{name}" for name in ("none", "blend", "blend-multinomial")}
IMPROVED |= {f"format-2/Blended{name}" for name in ("Regressor", "Classifier", "Survival")}
# The blend's members make no exchanges.
IMPROVED |= {
    f"format-3/{method}{task}" for method in ("Blended", "Panel") for task in ("Classifier", "Survival")
}
IMPROVED |= {"format-3/ordinal", "format-3/blend"}

pytestmark = pytest.mark.filterwarnings("ignore::sparsemble.exceptions.SparsembleWarning")


def label(path):
    return f"{path.parts[-3]}/{path.stem}"


def assert_answers(model, path, tolerance):
    found = answers(model, pd.read_csv(path.with_name("rows.csv")))
    for name, expected in STORED[path]["answers"].items():
        if np.asarray(expected).dtype.kind != "f":
            assert found[name] == expected, name
        else:
            # A distance is what remains of nearly equal numbers, so its last digits depend on the processor.
            relative = max(tolerance, 1e-6) if name == "distances" else tolerance
            np.testing.assert_allclose(found[name], expected, rtol=relative, atol=tolerance, err_msg=name)


def test_the_first_release_left_all_of_its_sixteen_estimators():
    assert len({type(load_model(path)) for path in STORED if "format-1" in path.parts}) == 16


@pytest.mark.parametrize("path", STORED, ids=label)
def test_a_released_file_answers_as_it_did_and_again_once_saved_anew(path, tmp_path):
    model = load_model(path)
    assert_answers(model, path, 1e-12)
    save_model(model, tmp_path / "again.json")
    assert_answers(load_model(tmp_path / "again.json"), path, 1e-12)


@pytest.mark.parametrize("path", [path for path in STORED if label(path) not in IMPROVED], ids=label)
def test_a_released_fit_has_not_moved(path):
    table, released = pd.read_csv(path.with_name("train.csv")), load_model(path)
    y = response_of(STORED[path]["response"], table["number"])
    model = fitted(path.stem, clone(released), table[released.feature_names_in_], y)
    if hasattr(released, "held_out_residuals_"):
        # An earlier format kept no predictions beside its residuals, and so has intervals of one width.
        is_early = path.parts[-3] < "format-3"
        X = table[released.feature_names_in_]
        model.calibrate(
            released.held_out_residuals_ if is_early else assess(model, X, y, random_state=0).residuals
        )
    assert_answers(model, path, 1e-4)


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/commands/*.json")), ids=label)
def test_predict_prints_what_it_did_from_a_commands_file(path):
    printed = pd.read_csv(io.StringIO(run("predict", path, path.with_name("rows.csv"))))
    stored = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(printed[stored.columns], stored, rtol=1e-12)
