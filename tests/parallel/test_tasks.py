import os
import threading
import warnings

import joblib
import numpy as np
import probes
import pytest
import scipy.linalg  # noqa: F401 (loads the second BLAS before any limit is set)
import sklearn
from threadpoolctl import threadpool_limits

import sparsemble
from sparsemble._parallel import (
    ignoring_warnings,
    one_blas_thread,
    reporting_progress,
    run_tasks,
    task_seeds,
)
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

everywhere = pytest.mark.parametrize(
    "workers",
    [{"n_jobs": 1}, {"n_jobs": 2}, {"n_jobs": 2, "prefer": "processes"}],
    ids=["caller", "threads", "processes"],
)


@everywhere
def test_results_come_in_order(workers, rng):
    X = rng.normal(size=(30, 4))
    assert list(run_tasks(probes.row_sum, range(30), shared=(X,), **workers)) == [row.sum() for row in X]
    assert list(run_tasks(probes.row_sum, [], shared=(X,), **workers)) == []


@everywhere
def test_warnings_reach_the_caller_in_every_loop(workers):
    for _ in range(2):
        with pytest.warns(SparsembleWarning) as caught:
            list(run_tasks(probes.warn_on_odd, range(4), **workers))
        assert sorted(str(warning.message) for warning in caught) == ["Task 1 is odd.", "Task 3 is odd."]


@everywhere
def test_the_callers_filters_apply_to_workers_warnings(workers):
    with warnings.catch_warnings(action="error"), pytest.raises(SparsembleWarning):
        list(run_tasks(probes.warn_on_odd, range(2), **workers))


@everywhere
def test_scikit_learns_configuration_reaches_the_workers_and_does_not_stay(workers):
    with sklearn.config_context(transform_output="pandas"):
        assert set(run_tasks(probes.sklearn_setting, ["transform_output"] * 4, **workers)) == {"pandas"}
    assert set(run_tasks(probes.sklearn_setting, ["transform_output"] * 4, **workers)) == {"default"}


@everywhere
def test_what_the_caller_ignores_its_tasks_ignore(workers):
    with warnings.catch_warnings(action="error"):
        with ignoring_warnings(SparsembleWarning):
            assert list(run_tasks(probes.warn_on_odd, range(2), **workers)) == [0, 1]
        with ignoring_warnings(FutureWarning), pytest.raises(SparsembleWarning):
            list(run_tasks(probes.warn_on_odd, range(2), **workers))


def test_threads_ignore_only_their_own_warnings_and_leave_the_filters_as_they_were():
    before, inside, may_leave = list(warnings.filters), threading.Event(), threading.Event()

    def ignore_all():
        with ignoring_warnings():
            inside.set()
            may_leave.wait(60)

    thread = threading.Thread(target=ignore_all)
    thread.start()
    inside.wait(60)
    with pytest.raises(RuntimeWarning):
        warnings.warn("The tests make this an error.", RuntimeWarning, stacklevel=1)
    with ignoring_warnings():
        may_leave.set()
        thread.join()
        warnings.warn("This one is ignored.", RuntimeWarning, stacklevel=1)
    assert warnings.filters == before


@everywhere
def test_errors_keep_their_type_and_text(workers):
    with pytest.raises(DataError) as caught:
        list(run_tasks(probes.fail_on_two, range(4), **workers))
    assert str(caught.value) == "Task 2 is bad. Mend it."


@pytest.mark.parametrize("prefer", ["threads", "processes"])
def test_a_loop_inside_a_worker_starts_no_more_workers(prefer):
    for outer, inner in run_tasks(probes.places_of_inner_loop, range(2), n_jobs=2, prefer=prefer):
        assert inner == {outer}
        assert outer != probes.place()


def test_a_loop_of_one_task_leaves_the_workers_to_the_loop_inside():
    with joblib.parallel_config(n_jobs=2):
        [(outer, inner)] = run_tasks(probes.places_of_inner_loop, [0])
    assert outer == probes.place()
    assert outer not in inner


def test_an_enclosing_configuration_supplies_the_workers():
    assert set(run_tasks(probes.place, range(4))) == {probes.place()}
    with joblib.parallel_config(n_jobs=2):
        assert probes.place() not in set(run_tasks(probes.place, range(4)))
        assert set(run_tasks(probes.place, range(4), n_jobs=1)) == {probes.place()}


def test_blas_has_one_thread_until_the_last_caller_leaves():
    with threadpool_limits(2, user_api="blas"):
        before = probes.blas_threads(None)
        with one_blas_thread:
            assert list(run_tasks(probes.blas_threads, range(3), n_jobs=2)) == [{1}] * 3
            assert probes.blas_threads(None) == {1}
        assert list(run_tasks(probes.blas_threads, range(3), n_jobs=2)) == [{1}] * 3
        assert probes.blas_threads(None) == before


def test_only_the_outermost_loop_reports_progress():
    heard = []
    with reporting_progress(lambda *news: heard.append(news)):
        list(run_tasks(probes.places_of_inner_loop, range(2), label="Outer"))
    assert heard == [("Outer", 0, 2), ("Outer", 1, 2), ("Outer", 2, 2)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_impossible_numbers_of_jobs_are_refused(n_jobs):
    with pytest.raises(SettingError, match="number of jobs"):
        list(run_tasks(probes.place, range(2), n_jobs=n_jobs))


def test_a_seed_depends_on_the_index_alone():
    assert task_seeds(7, 3) == task_seeds(7, 10)[:3]
    assert len({*task_seeds(7, 100), *task_seeds(8, 100)}) == 200
    assert task_seeds(None, 4) != task_seeds(None, 4)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_new_seeds_each_time_and_repeats_from_its_own(make):
    generator = make(0)
    assert task_seeds(generator, 2) == task_seeds(make(0), 2) != task_seeds(generator, 2)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_multiprocessing_backend_runs_closures_elsewhere_and_gives_the_same_results(rng):
    X = rng.normal(size=(30, 4))
    y, model = X[:, 0] + rng.normal(size=30), sparsemble.BestSplitRegressor(n_models=2, model_size=2)
    expected = sparsemble.assess(model, X, y, random_state=0).residuals
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        sums, processes = zip(*run_tasks(lambda row: (X[row].sum(), os.getpid()), range(30)), strict=True)
        found = sparsemble.assess(model, X, y, random_state=0).residuals
    assert list(sums) == [row.sum() for row in X]
    assert os.getpid() not in processes
    np.testing.assert_array_equal(found, expected)
