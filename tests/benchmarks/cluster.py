"""Growing from Parquet on local worker processes. TREELIB_CLUSTER_ROWS sets the table's size."""

import os
import tempfile
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import treelib_fp as tl
from tests.benchmarks.harness import Result, benchmark, numbers, timed

ROWS = int(os.environ.get("TREELIB_CLUSTER_ROWS", 20_000_000))
COLUMNS, DEPTH, ROWS_PER_FILE = 20, 8, 500_000
WORKER_MEMORY = "1.2GB"
"""The full table is 3.4 GB, and a worker that has imported its libraries holds about 0.3 GB."""

HOST = "127.0.0.1"
NAMES = [f"x{i}" for i in range(COLUMNS)]


def written(folder):
    """At least four Parquet files, each of which is one partition."""
    import pandas as pd

    count = 4 * -(-ROWS // (4 * ROWS_PER_FILE))
    files = [str(Path(folder, f"{i:04}.parquet")) for i in range(count)]
    for seed, file in enumerate(files):
        x, y = numbers(ROWS // count, COLUMNS, seed=seed)
        pd.DataFrame(x, columns=NAMES).assign(y=y).to_parquet(file, use_dictionary=False)
    return files


def read(files):
    import dask.dataframe as dd

    return dd.read_parquet(files)


@contextmanager
def cluster(workers, memory):
    from distributed import Client, LocalCluster

    sizes = {"n_workers": workers, "threads_per_worker": 1, "memory_limit": memory}
    with LocalCluster(host=HOST, dashboard_address=None, **sizes) as local, Client(local) as client:
        yield client


def ours(files):
    return tl.grow(read(files), "y", tl.cart(max_depth=DEPTH))


def theirs(client, files):
    """Squared error on labels 0 and 1 ranks splits as Gini does."""
    from xgboost import collective
    from xgboost import dask as xgb

    frame = read(files).persist()  # so that features and labels keep the same partitions
    matrix = xgb.DaskQuantileDMatrix(client, frame[NAMES], frame["y"], max_bin=255)
    options = {"tree_method": "hist", "max_depth": DEPTH, "max_bin": 255, "eta": 1, "lambda": 0}
    tracker = collective.Config(tracker_host_ip=HOST)
    return xgb.train(client, options, matrix, num_boost_round=1, coll_cfg=tracker)["booster"]


def warm(job, files):
    """The time of a job, once the workers have imported and compiled what they need."""
    job(files[:4])
    return timed(lambda: job(files), runs=2)


def peak_megabytes(files):
    """The most that the client's process, with the scheduler in it, allocates during a fit."""
    tracemalloc.start()
    ours(files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@benchmark
def parquet():
    work = f"{ROWS:,} x {COLUMNS}, depth {DEPTH}"
    with tempfile.TemporaryDirectory() as folder:
        files = written(folder)
        quarter = files[: len(files) // 4]
        with cluster(2, WORKER_MEMORY):
            two, tree = warm(ours, files)
            small = warm(ours, quarter)[0]
            yield Result(f"{work}, two workers", "4 x a quarter of the rows", two, 4 * small, 0.9)
            peaks = peak_megabytes(files), peak_megabytes(quarter)
            flat = {"note": "1x is flat, 0.25x is linear; the scheduler counts too", "unit": "MB"}
            yield Result(f"{work}, client memory", "a quarter of the rows", *peaks, **flat)
        with cluster(1, WORKER_MEMORY):
            yield Result(f"{work}, two workers", "one worker", two, warm(ours, files)[0], 1.6)
        with cluster(2, None) as client:
            seconds, booster = warm(lambda some: theirs(client, some), files)
        first = read(files[:1]).compute(scheduler="sync")
        answers = tl.predict_proba(tree, first)[:, 1], booster.inplace_predict(first[NAMES])
        losses = " against ".join(f"{((each - first['y']) ** 2).mean():.4f}" for each in answers)
        note = f"Brier score {losses}; its workers have no memory limit"
        yield Result(f"{work}, two workers", "one xgboost.dask tree", two, seconds, 1, note)
