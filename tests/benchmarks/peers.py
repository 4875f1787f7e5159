"""`c45()` beside Weka's J48, and rpart's configuration beside rpart: the time to fit."""

import pandas as pd

import treelib_fp as tl
from tests.benchmarks.harness import Result, Skip, benchmark, numbers, timed
from tests.peers import programs


def beside(program, peer, config, work, classes=2):
    """The program is slow, so it runs once. It times itself, without reading the table."""
    x, y = numbers(100_000, classes=classes, missing=0.1)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=pd.Categorical(y) if classes else y)
    theirs = program(frame, frame[:1])
    ours, tree = timed(lambda: tl.grow(frame, "y", config), runs=3)
    note = f"{len(tl.leaves(tree))} leaves against {theirs.leaves}"
    return Result(f"{work}, 100,000 x 20, 10% missing", peer, ours, theirs.seconds, 3, note)


@benchmark
def j48():
    if reason := programs.why_no_j48():
        raise Skip(reason)
    yield beside(programs.j48, "J48", tl.c45(), "c45()")


@benchmark
def rpart():
    if reason := programs.why_no_rpart():
        raise Skip(reason)
    for work, classes in ("two classes", 2), ("regression", 0):
        yield beside(programs.rpart, "rpart", programs.like_rpart(bool(classes)), work, classes)
