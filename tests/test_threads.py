import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemble import StepwiseSplitRegressor, assess
from sparsemble.report import fit_report


@pytest.fixture
def data(rng):
    X = rng.normal(size=(30, 4))
    return X, X[:, 0] + 0.1 * rng.normal(size=30)


@pytest.fixture
def hasty_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def test_threads_give_the_same_report_and_change_no_setting(data, hasty_threads):
    model = StepwiseSplitRegressor().fit(*data)

    def report(_):
        return fit_report(model, *data, assessment=assess(model, *data, cv=3, random_state=0))

    alone = report(None)
    before = list(warnings.filters), dict(matplotlib.rcParams.copy())
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(report, range(3))) == {alone}
    assert (warnings.filters, dict(matplotlib.rcParams.copy())) == before


def test_a_pipeline_that_needs_frames_is_assessed_alike_on_two_workers(data):
    by_name = make_column_transformer(("passthrough", ["x0"]))
    pipeline = make_pipeline(StandardScaler(), by_name, Ridge())
    with sklearn.config_context(transform_output="pandas"):
        one, two = (assess(pipeline, *data, n_jobs=n_jobs, random_state=0).error for n_jobs in (1, 2))
    assert one == two < 0.1
