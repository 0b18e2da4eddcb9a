import os
import socket
import time
from functools import partial
from unittest.mock import Mock

import joblib
import probes
import psutil
import pytest
from click.testing import CliRunner
from golden.make import mixed_table, response_of
from sklearn.base import clone

import sparsemble
from sparsemble._parallel import reporting_progress, run_tasks
from sparsemble.cli import main
from sparsemble.exceptions import DataError, SettingError, SparsembleError, SparsembleWarning
from sparsemble.io._model_file import model_text

distributed = pytest.importorskip("distributed")
using_cluster = pytest.importorskip("sparsemble._parallel.cluster").using_cluster

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def numeric_table():
    return mixed_table(60, seed=0)


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, processes=True, **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def on_dask(client):
    return lambda: joblib.parallel_config(backend="dask")


def test_both_workers_share_even_a_short_loop(client, on_dask, tmp_path):
    with on_dask():
        pids = set(run_tasks(probes.meet_another_process, range(2), shared=(tmp_path,)))
    assert pids == set(client.run(os.getpid).values())


def test_one_job_stays_in_the_caller(on_dask):
    with on_dask():
        assert set(run_tasks(probes.place, range(2), n_jobs=1)) == {probes.place()}


def test_shared_data_is_sent_once_and_tasks_arrive_as_they_are(on_dask):
    tasks = [(len, "not a Dask task"), {"a": [1]}, *range(20)]
    probes.CountsPickles.pickles = 0
    with on_dask():
        assert list(run_tasks(probes.echo, tasks, shared=(probes.CountsPickles(),))) == tasks
    assert probes.CountsPickles.pickles == 1


def test_inner_loops_stay_in_their_worker(on_dask):
    with on_dask():
        ours = list(run_tasks(probes.places_of_inner_loop, range(4)))
        foreign = joblib.Parallel()(map(joblib.delayed(probes.places_of_inner_loop), range(4)))
    for outer, inner in ours + foreign:
        assert inner == {outer}
        assert outer[0] != os.getpid()


def test_warnings_and_errors_reach_the_caller(on_dask):
    with on_dask():
        with pytest.warns(SparsembleWarning, match="Task 1 is odd"):
            list(run_tasks(probes.warn_on_odd, range(2)))
        with pytest.raises(DataError, match="Task 2 is bad"):
            list(run_tasks(probes.fail_on_two, range(9)))


@pytest.mark.parametrize(
    "estimator",
    [
        sparsemble.BestSplitRegressorCV(random_state=0),
        sparsemble.RandomGLMRegressor(n_models=20, random_state=0),
        sparsemble.ConditionedSubsetSelector(n_passes=30, random_state=0),
        sparsemble.RandomSubsetSelector(n_subsets=300, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore::sparsemble.exceptions.SparsembleWarning")
def test_a_fit_in_the_workers_equals_the_local_one(estimator, client, on_dask):
    X, y = numeric_table()
    local = model_text(clone(estimator).fit(X, y))
    with distributed.get_task_stream(client) as stream, on_dask():
        assert model_text(clone(estimator).fit(X, y)) == local
    assert any("sparsemble" in str(task["key"]) for task in stream.data)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (sparsemble.BestSplitSurvivalCV(model_size=3, random_state=0), "time"),
        (sparsemble.BestSplitRegressorCV(family="poisson", model_size=3, random_state=0), "count"),
        (sparsemble.BestSplitClassifierCV(cv=2, model_size=3, random_state=0), "class"),
        (sparsemble.BlendedClassifier(cv=2, random_state=0), "class"),
        (sparsemble.ConditionedSubsetSelector(n_passes=20, n_permutations=3, random_state=0), "label"),
        (sparsemble.KnockoffSelector(offset=1, fdr=0.3, n_draws=2, random_state=0), "time"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
@pytest.mark.filterwarnings("ignore::sparsemble.exceptions.SparsembleWarning")
def test_every_family_and_loop_gives_the_local_result(estimator, kind, client, on_dask):
    X, numbers = numeric_table()
    y = response_of(kind, numbers)
    local = model_text(clone(estimator).fit(X, y))
    with distributed.get_task_stream(client) as stream, on_dask():
        assert model_text(clone(estimator).fit(X, y)) == local
    assert any("sparsemble" in str(task["key"]) for task in stream.data)


def test_a_command_gives_the_same_files_on_a_scheduler(cluster, client, tmp_path):
    X, y = numeric_table()
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)

    def model_file(*flags):
        arguments = ["fit", str(tmp_path / "data.csv"), "--target", "y", "--out", str(tmp_path), *flags]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
        return (tmp_path / "model.json").read_text()

    with distributed.get_task_stream(client) as stream:
        assert model_file("--scheduler", cluster.scheduler_address) == model_file()
    assert len({task["worker"] for task in stream.data}) == 2


def test_a_worker_with_another_release_is_refused(cluster, client, monkeypatch):
    monkeypatch.setattr("sparsemble._parallel.cluster.__version__", "99")
    with pytest.raises(SettingError, match="Install version 99"), using_cluster(cluster.scheduler_address):
        pass


def test_an_assessment_is_the_same_when_a_worker_is_killed_midway(client, on_dask):
    assess = partial(
        sparsemble.assess, sparsemble.BestSplitRegressorCV(), *numeric_table(), cv=6, n_repeats=2
    )
    local, victim = assess(random_state=0), psutil.Process(min(client.run(os.getpid).values()))

    def kill_after_the_first_fold(label, done, total):
        if done == 1:
            victim.kill()

    with on_dask(), reporting_progress(kill_after_the_first_fold):
        assert list(assess(random_state=0).predictions) == list(local.predictions)
    probes.wait_until(lambda: not victim.is_running())


def test_results_survive_the_loss_of_the_only_copy_of_the_data(on_dask, rng, tmp_path):
    X, marker = rng.normal(size=(1, 1000)), tmp_path / "died"
    with on_dask():
        sums = list(run_tasks(probes.row_sum_after_a_death, [0], shared=(X, marker)))
    assert marker.exists()
    assert sums == [X.sum()]


def test_a_cluster_of_one_thread_still_does_the_work():
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        using_cluster(cluster.scheduler_address),
    ):
        assert probes.place() not in set(run_tasks(probes.place, range(3)))


def test_a_scheduler_that_stops_midway_is_reported():
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        using_cluster(cluster.scheduler_address),
    ):
        results = run_tasks(time.sleep, [0] + [0.2] * 50)
        next(results)
        cluster.close()
        with pytest.raises(SparsembleError, match="scheduler stopped"):
            list(results)


def test_the_loss_of_the_last_worker_is_reported(monkeypatch):
    monkeypatch.setattr("sparsemble._parallel.cluster._POLL_SECONDS", 0.1)
    monkeypatch.setattr("sparsemble._parallel.cluster._REJOIN_SECONDS", 0.2)
    # Dask's threads swap the warning filters, and would now and then undo `pytest.warns`.
    monkeypatch.setattr("sparsemble._parallel.cluster.warnings", warnings := Mock())
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        using_cluster(cluster.scheduler_address),
    ):
        results = run_tasks(time.sleep, [0] + [0.2] * 50)
        next(results)
        cluster.scale(0)
        with pytest.raises(SparsembleError, match="last Dask"):
            list(results)
    message, category = warnings.warn.call_args.args
    assert "within" in message
    assert category is SparsembleWarning


def test_a_cluster_without_workers_is_reported():
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask", wait_for_workers_timeout=0.2),
        pytest.raises(SettingError, match="no worker"),
    ):
        list(run_tasks(probes.place, range(3)))


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "stays silent"])
def test_an_unreachable_scheduler_is_reported(listens, monkeypatch):
    monkeypatch.setattr("sparsemble._parallel.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(SettingError, match="No Dask scheduler answers"), using_cluster(address):
            pass
