import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from golden.make import answers, mixed_table, response_of, usual_response
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold

import sparsemble
from sparsemble import BestSplitClassifier, BestSplitRegressor, load_model, save_model
from sparsemble.exceptions import ModelFileError, SettingError
from sparsemble.io._model_file import model_text
from sparsemble.io._schema import ESTIMATORS, decode, encode

pytestmark = pytest.mark.filterwarnings("ignore::sparsemble.exceptions.SparsembleWarning")

QUICK = {"n_models": 3, "n_passes": 30, "n_subsets": 60, "cv": 3, "random_state": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def reopened(path):
    def reopened(model):
        save_model(model, path)
        return load_model(path)

    return reopened


@pytest.fixture(scope="module")
def classifier():
    X, y = mixed_table(40, seed=0)
    return BestSplitClassifier(n_models=2, model_size=3).fit(X, np.where(y > 2, "high", "low"))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_comes_back_whole(name, reopened, path):
    model = getattr(sparsemble, name)()
    model.set_params(**{key: value for key, value in QUICK.items() if key in model.get_params()})
    model.set_params(**{"fdr": 0.5} if name == "KnockoffSelector" else {})
    (X, y), new = mixed_table(60, seed=0), mixed_table(20, seed=1)[0]
    model.fit(X, response_of(usual_response(model), y))
    loaded = reopened(model)

    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert model.coef_.any()
    for method in ("predict", "predict_proba", "predict_models", "transform"):
        if hasattr(model, method):
            expected, found = getattr(model, method)(new), getattr(loaded, method)(new)
            pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-12)
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    for attribute, value in vars(model).items():
        if not attribute.startswith("_"):
            np.testing.assert_equal(getattr(loaded, attribute), value, err_msg=attribute)
    first = path.read_bytes()
    save_model(loaded, path)
    assert path.read_bytes() == first
    json.loads(first, parse_constant=pytest.fail)


@pytest.mark.parametrize("n_columns", [1, 4])
@pytest.mark.parametrize("slope", [0, 1])
def test_arrays_single_columns_and_empty_models_come_back(n_columns, slope, reopened, rng):
    X = rng.normal(size=(10, n_columns))
    model = BestSplitRegressor().fit(X, slope * X[:, 0])
    X[0, 0] = np.nan
    assert reopened(model).predict(X) == pytest.approx(model.predict(X))


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [0.0, 1.0], ["1", "2"], ["é", "NaN"]])
def test_labels_keep_their_type(labels, reopened, rng):
    classes = reopened(BestSplitClassifier().fit(rng.normal(size=(10, 3)), labels * 5)).classes_.tolist()
    assert [(type(label), label) for label in classes] == [(type(label), label) for label in sorted(labels)]


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 0.1, -np.inf, np.nan, "x", (1, [2])],
        {"type": "array", "inner": {"a": np.arange(6).reshape(2, 3)}},
        np.array([[np.nan, np.inf]], dtype=np.float32),
        np.empty((0, 3)),
        np.array(["a", None, 1.5], dtype=object),
    ],
)
def test_values_survive_standard_json(value):
    assert repr(decode(json.loads(json.dumps(encode(value), allow_nan=False)))) == repr(value)


def test_a_configured_selector_is_saved_as_a_setting(reopened):
    model = sparsemble.RandomSubsetSelector(selector=sparsemble.LassoSelector(cv=3), n_subsets=60)
    assert reopened(model.fit(*mixed_table(60, seed=0))).selector.cv == 3


def test_a_foreign_setting_is_needed_only_to_refit(reopened):
    X, y = mixed_table(40, seed=0)
    model = sparsemble.BestSplitRegressorCV(cv=KFold(2), model_size=2, shrinkage=0).fit(X, y)
    loaded = reopened(model)
    assert loaded.predict(X) == pytest.approx(model.predict(X))
    with pytest.raises(SettingError, match="not saved: KFold"):
        clone(loaded).fit(X, y)


def test_what_cannot_be_saved_is_refused_and_the_earlier_file_stays(path, rng):
    class Subclass(BestSplitRegressor):
        pass

    X, dates = rng.normal(size=(10, 3)), np.array(["2020-01-01", "2021-01-01"] * 5, dtype="datetime64[D]")
    path.write_text("earlier")
    for model, message in [
        (BestSplitRegressor(), "not fitted"),
        (Ridge().fit(X, X[:, 0]), "Ridge cannot be saved"),
        (Subclass().fit(X, X[:, 0]), "Subclass cannot be saved"),
        (BestSplitClassifier().fit(X, dates), "Only labels"),
    ]:
        with pytest.raises(ModelFileError, match=message):
            save_model(model, path)
    assert path.read_text() == "earlier"


def test_from_a_search_its_best_estimator_is_saved_as_advised(reopened, rng):
    X = rng.normal(size=(20, 3))
    search = GridSearchCV(BestSplitRegressor(n_models=1), {"model_size": [1, 2]}, cv=2).fit(X, X[:, 0])
    with pytest.raises(ModelFileError, match="its best_estimator_"):
        reopened(search)
    assert reopened(search.best_estimator_).predict(X) == pytest.approx(search.predict(X))


def test_a_file_cut_at_any_point_is_refused(classifier, path):
    save_model(classifier, path)
    whole = path.read_bytes().rstrip()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match="cut short"):
            load_model(path)


@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n", b"[]", b"null", b'{"format": "other"}', pickle.dumps(Ridge()), b"[" * 100_000],
    ids=["csv", "list", "null", "other format", "pickle", "deep"],
)
def test_a_foreign_file_is_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=r"not a (sparsemble )?model"):
        load_model(path)


def edit(path, keys, value):
    """Set the entry that the dotted keys lead to, or remove it if the value is `...`."""
    entry = document = json.loads(path.read_text())
    *parents, last = (int(key) if key.isdigit() else key for key in keys.split("."))
    for key in parents:
        entry = entry[key]
    if value is ...:
        del entry[last]
    else:
        entry[last] = value
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("format_version", 99),
        ("response.family", "weibull"),
        ("estimator.class", "PoissonSplit"),
        ("estimator.settings.trimming", 0.1),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(keys, value, classifier, path):
    save_model(classifier, path)
    edit(path, keys, value)
    with pytest.raises(ModelFileError, match="Upgrade sparsemble"):
        load_model(path)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        *(
            (key, ...)
            for key in ("format_version", "estimator", "ensemble", "recipe", "response", "results", "imputer")
        ),
        ("format_version", "1"),
        ("ensemble.columns.0", -1),
        ("ensemble.columns.0", 0.5),
        ("ensemble.columns.0", 1000),
        ("ensemble.coefs.0.0", ...),
        ("ensemble.coefs.0.0", None),
        ("ensemble.intercepts.0", float("nan")),
        ("ensemble.weights.0", 5),
        ("recipe.names.0", "x3"),
        ("recipe.names.0", "renamed"),
        ("recipe.levels.site.0", ...),
        ("recipe.levels.sex", "fm"),
        ("response.state.classes", ...),
        ("response.state.classes.dtype", "U99"),
        ("response.state.classes.type", "pickle"),
        ("imputer.noise.0", 0),
        ("response.family", "gaussian"),
        ("response.family", "multinomial"),
        ("response.scale", None),
        ("imputer.loadings.0", ...),
    ],
)
def test_a_damaged_file_is_refused(keys, value, classifier, path):
    save_model(classifier, path)
    edit(path, keys, value)
    with pytest.raises(ModelFileError, match="is damaged"):
        load_model(path)


def test_later_additions_are_ignored(classifier, path):
    save_model(classifier, path)
    edit(path, "notes", "A section from a later release")
    edit(path, "results.predict", "not a result")
    rows = mixed_table(5, seed=1)[0]
    assert list(load_model(path).predict(rows)) == list(classifier.predict(rows))


@pytest.mark.parametrize("value", [None, "text", 1.5, [[1.0]], [1.0, None]])
def test_damaged_residuals_are_refused(value, path, rng):
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    save_model(sparsemble.StepwiseSplitRegressor().fit(X, y).calibrate(y), path)
    edit(path, "results.held_out_residuals_", value)
    with pytest.raises(ModelFileError, match="is damaged"):
        load_model(path)


GOLDEN = sorted(
    path for path in Path(__file__).parents[1].glob("golden/format-*/*/*.json") if path.stem != "answers"
)
WRONG_VALUES = [None, "text", -1, 0, 0.5, True, 1e308, 10**30, [], [[]], {}, ...]


def entries(entry, keys=()):
    """Yield the dotted keys of every value, but of a list of plain values only the first."""
    if isinstance(entry, list):
        entry = dict(enumerate(entry if entry and isinstance(entry[0], dict) else entry[:1]))
    for key, value in entry.items() if isinstance(entry, dict) else ():
        yield ".".join(map(str, (*keys, key)))
        yield from entries(value, (*keys, key))


def use_unless_refused(path, rows):
    """Return whether the file opened. If it did, all that the model offers must work."""
    try:
        model = load_model(path)
    except ModelFileError:
        return False
    assert not pd.isna(answers(model, rows)["predict"]).any()
    repr(model), model.used_features_, model.coef_names_, model_text(model)
    if hasattr(model, "transform"):
        model.transform(rows), model.get_feature_names_out()
    if hasattr(model, "effect_curve"):
        model.effect_curve(model.used_features_[0])
    return True


@pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning", "ignore:X has feature names")
def test_a_single_edit_gives_a_working_model_or_a_model_file_error(path):
    draw, opened = random.Random(0), []
    for golden in GOLDEN:
        rows = pd.read_csv(golden.with_name("rows.csv"), na_values="-999")
        for keys in draw.sample(list(entries(json.loads(golden.read_text()))), 5):
            path.write_bytes(golden.read_bytes())
            edit(path, keys, draw.choice(WRONG_VALUES))
            if keys == "recipe.levels.sex":
                # Without its two levels it is a sound file, of a model for which sex is a number.
                continue
            opened.append(use_unless_refused(path, rows))
    assert 0.1 < np.mean(opened) < 0.9


def test_new_results_are_saved_and_a_family_field_that_a_file_lacks_takes_its_default(path):
    model = load_model(GOLDEN[0].parents[2] / "format-2/estimators/BestSplitSurvival.json")
    model.notes_ = {"alleles": {"rs1": ["A", "G"]}, "total": 1.0}
    save_model(model, path)
    edit(path, "response.state.event_label", ...)
    assert load_model(path).notes_ == model.notes_


def test_a_selector_whose_forced_variables_were_not_saved_still_predicts(path):
    X, y = mixed_table(40, seed=0)
    model = sparsemble.ConditionedSubsetSelector(always_include={"dose"}, n_passes=20).fit(X, y)
    save_model(model, path)
    assert load_model(path).predict(X) == pytest.approx(model.predict(X))
