"""Fits among threads and processes: progress, Ctrl-C, imports, and installs that are read-only."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import treelib_fp as tl
from treelib_fp.kernels import compiled, cores, in_threads

PACKAGE = Path(tl.__file__).parent
POSIX = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

PRELUDE = """
import sys
import numpy as np
import treelib_fp as tl

draw = np.random.default_rng(0)
x = draw.random((20_000, 6))
y = x[:, 0] + x[:, 1] + draw.random(len(x)) > 1.5
"""


def python(script, folder=PACKAGE.parent, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + script],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder), **environment},
        stdout=subprocess.PIPE,
        text=True,
    )


def printed(process):
    with process:
        try:
            output, _ = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0
    return output.split()


@pytest.fixture(scope="module")
def large():
    """Enough rows for threads, several blocks a column, and counting the columns of few values."""
    draw = np.random.default_rng(0)
    x = np.where(draw.random((20_000, 6)) < 0.05, np.nan, draw.normal(size=(20_000, 6)))
    x[:, 4:] = x[:, 4:].round()
    return x, np.nansum(x, axis=1) + draw.normal(size=len(x)) > 0


@pytest.mark.parametrize(
    "config", [tl.cart(max_depth=6), tl.c45(max_depth=5), tl.cart(max_leaves=20, bins=255)]
)
def test_concurrent_fits_on_any_number_of_threads_agree(large, config):
    before = threading.active_count()
    with ThreadPoolExecutor(3) as pool:
        trees = set(pool.map(lambda threads: tl.grow(*large, config, threads=threads), (1, 2, 5)))
    assert len(trees) == 1
    assert threading.active_count() <= before


def test_threads_give_each_result_its_own_place():
    """Only a free-threaded Python can mix them up."""
    assert in_threads(abs, range(50_000), 4) == list(range(50_000))


@pytest.mark.parametrize(("threads", "used"), [(1, 1), (2, 2)])
def test_threads_says_how_many_call_the_parts(large, threads, used):
    seen = set()

    def spy(column):
        seen.add(threading.get_ident())
        return tl.thresholds(column)

    tl.grow(*large, tl.cart(split_numeric=spy, max_depth=1), threads=threads)
    assert 1 <= len(seen) <= used
    assert (seen == {threading.get_ident()}) == (threads == 1)


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    every = cores()
    for share, expected in {"1": 1, "9999": every, "0": every, "": every, "many": every}.items():
        monkeypatch.setenv("OMP_NUM_THREADS", share)
        assert cores() == expected


@pytest.mark.parametrize(
    ("config", "threads", "most"),
    [(None, None, 8), (None, 12, 12), (tl.cart(search=tl.honest()), 12, 1)],
    ids=["eight at most", "unless asked", "small trees that grow alone"],
)
def test_how_many_batches_a_forest_grows_at_once(monkeypatch, config, threads, most):
    counts = []

    def counting(function, items, threads):
        counts.append(threads)
        return in_threads(function, items, threads)

    monkeypatch.setattr("treelib_fp.kernels.cores", lambda: 64)
    monkeypatch.setattr("treelib_fp.api.forests.in_threads", counting)
    tl.grow_forest(tl.datasets.play_tennis(), "play", config, trees=2, threads=threads)
    assert counts == [most]


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_number_of_threads_is_refused(threads):
    with pytest.raises(ValueError, match="threads must be"):
        tl.grow(tl.datasets.play_tennis(), "play", tl.id3(), threads=threads)


@POSIX
def test_fits_work_in_forked_children_and_under_joblib():
    script = """
import multiprocessing
import joblib

def fit(threads):
    return tl.grow(x, y, tl.cart(max_depth=5), threads=threads)

tree = fit(2)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, [2, None]) == [tree, tree])
for backend in "loky", "threading":
    print(joblib.Parallel(2, backend)(map(joblib.delayed(fit), [2, None])) == [tree, tree])
"""
    assert printed(python(script)) == ["True"] * 3


def test_progress_counts_up_to_the_whole_tree():
    seen = []
    tree = tl.grow(tl.datasets.penguins(), "species", tl.cart(), progress=seen.append)
    assert seen == sorted(set(seen))
    assert seen[0] == (1, 0)
    assert (seen[-1].nodes, seen[-1].depth) == (len(list(tl.walk(tree))), tl.depth(tree))


def test_progress_can_end_a_fit():
    def impatient(progress):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        tl.grow(tl.datasets.play_tennis(), "play", tl.id3(), progress=impatient)


def test_progress_shows_a_bar(capsys):
    tl.grow(tl.datasets.play_tennis(), "play", tl.id3(), progress=True)
    assert "8 nodes" in capsys.readouterr().err


def test_progress_is_a_function_or_a_flag():
    with pytest.raises(TypeError, match="progress must be"):
        tl.grow(tl.datasets.play_tennis(), "play", tl.id3(), progress="bar")


@POSIX
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_fit_that_would_take_an_hour(threads):
    script = f"""
import itertools, signal, time

signal.signal(signal.SIGINT, signal.default_int_handler)
calls = itertools.count()

def slow(candidate):
    if candidate.split and next(calls) == 5:
        print("started", flush=True)
    time.sleep(0.03)
    return 0.0

try:
    tl.grow(x, y, tl.cart(score=slow), threads={threads})
except KeyboardInterrupt:
    print("interrupted")
"""
    with python(script) as process:
        try:
            assert process.stdout.readline() == "started\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[0] == "interrupted\n"
        finally:
            process.kill()


def test_importing_and_a_small_fit_load_no_heavy_package():
    script = """
heavy = {"numba", "narwhals", "pandas", "sklearn", "hypothesis", "matplotlib", "sqlglot"}
print(heavy & sys.modules.keys())
for config in tl.id3(), tl.c45(), tl.cart():
    tl.predict(tl.grow(tl.datasets.play_tennis(), "play", config), tl.datasets.play_tennis())
print(heavy & sys.modules.keys())
"""
    assert printed(python(script)) == ["set()", "set()"]


def test_a_large_fit_works_where_numba_has_nowhere_to_write(tmp_path):
    """A file stands where each cache folder would go, which stops even the superuser."""
    copied = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=lambda *_: ["__pycache__"])
    for module in copied.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    nowhere = str(copied / "__pycache__" / "home")
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    script = "print(tl.depth(tl.grow(x, y, tl.cart(max_depth=2))), 'numba' in sys.modules)"
    assert printed(python(script, tmp_path, **folders)) == ["2", "True"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_damaged_kernel_cache_is_written_afresh(tmp_path):
    script = """
from treelib_fp.kernels import compiled
from treelib_fp.protocols.choosing import first_best
with compiled(True):
    print(first_best(np.array([1.0, 2.0])))
"""
    for damaged in "*.nbi", "*.nbc", "nothing":
        assert printed(python(script, NUMBA_CACHE_DIR=str(tmp_path))) == ["1"]
        for file in tmp_path.rglob(damaged):
            file.write_bytes(b"")
    assert all(file.stat().st_size for file in tmp_path.rglob("*.nbi"))


def test_a_cached_kernel_does_not_outlive_an_upgrade_of_what_it_reads(tmp_path):
    copied = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=lambda *_: ["__pycache__"])
    script = """
from treelib_fp.kernels import compiled
from treelib_fp.protocols.choosing import first_best
with compiled(True):
    print(first_best(np.array([1.0, 1.1])))
"""
    assert printed(python(script, tmp_path)) == ["1"]
    with (copied / "tree" / "values.py").open("a") as module:
        module.write("MARGIN = 0.5\n")
    assert printed(python(script, tmp_path)) == ["0"]


def test_thousands_of_columns_with_missing_values_suit_the_kernels():
    """From 256 kB on, NumPy adds into a temporary, whose layout the result then has."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(12, 6000)), np.arange(12) % 2
    x[0] = np.nan
    with compiled(True), warnings.catch_warnings(action="ignore", category=tl.DataWarning):
        assert tl.depth(tl.grow(x, y, tl.cart(max_depth=1))) == 1
