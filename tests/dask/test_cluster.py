"""On two worker processes, reading Parquet."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import treelib_fp as tl
from tests.dask.made import assert_as_in_memory, cut, table

HOST = "127.0.0.1"
FRAME = table().drop(columns="amount")


@pytest.fixture(scope="module")
def client():
    local = LocalCluster(n_workers=2, threads_per_worker=1, host=HOST, dashboard_address=None)
    with local, Client(local) as client:
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    for number, rows in enumerate(np.split(np.arange(600), [0, *range(100, 600, 60)])):
        FRAME.iloc[rows].to_parquet(folder / f"{number:02}.parquet")
    return folder


@pytest.fixture(scope="module")
def lazy(client, folder):
    return dd.read_parquet(folder)


def test_a_users_criterion_grows_and_predicts_as_in_memory(client, lazy):
    config = tl.cart(max_depth=3, impurity=lambda counts: 1 - counts.max() / counts.sum())
    tree = assert_as_in_memory(FRAME, "label", config, lazy, weights="w")
    assert tl.predict(tree, lazy).compute().tolist() == tl.predict(tree, FRAME).tolist()


def test_a_target_apart_keeps_to_its_rows(client, lazy, folder):
    config = tl.cart_regression(max_depth=2)
    tree = tl.grow(lazy.drop(columns="x"), dd.read_parquet(folder, columns=["x"]).x, config)
    assert tree.root == tl.grow(lazy, "x", config, features=tree.features).root


def test_an_error_on_a_worker_is_a_data_error(client):
    with pytest.raises(tl.DataError, match="column 'z' is missing"):
        tl.grow(cut(FRAME), "z", tl.cart_regression())


def test_losing_a_worker_changes_no_bit(client, lazy):
    config, lost = tl.cart_regression(max_depth=4, missing=tl.fractions), []

    def end_a_worker(progress):
        if progress.depth == 2:
            held = client.has_what()
            address = max(held, key=lambda worker: len(held[worker]))
            nannies = client.cluster.workers.values()
            os.kill(next(x.pid for x in nannies if x.worker_address == address), signal.SIGKILL)
            lost.extend(held[address])

    expected = tl.grow(lazy, "x", config)
    assert tl.grow(lazy, "x", config, progress=end_a_worker) == expected
    assert lost
