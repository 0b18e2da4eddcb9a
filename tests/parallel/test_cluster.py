import os
import socket

import joblib
import probes
import pytest

from sparsemble._parallel import run_tasks, using_cluster
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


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


def test_results_survive_a_worker_that_dies_midway(on_dask, rng, tmp_path):
    X, marker = rng.normal(size=(20, 1000)), tmp_path / "died"
    with on_dask():
        sums = list(run_tasks(probes.row_sum_after_a_death, range(20), shared=(X, marker, 10)))
    assert marker.exists()
    assert sums == [row.sum() for row in X]


def test_results_survive_the_loss_of_the_only_copy_of_the_data(on_dask, rng, tmp_path):
    X, marker = rng.normal(size=(1, 1000)), tmp_path / "died"
    with on_dask():
        sums = list(run_tasks(probes.row_sum_after_a_death, [0], shared=(X, marker, 0)))
    assert marker.exists()
    assert sums == [X.sum()]


def test_a_cluster_of_one_thread_still_does_the_work():
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        using_cluster(cluster.scheduler_address),
    ):
        assert probes.place() not in set(run_tasks(probes.place, range(3)))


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
