"""Conditional-inference trees: the time to fit beside partykit's, and what they do with noise."""

import numpy as np
import pandas as pd

import treelib_fp as tl
from tests.benchmarks.harness import Result, Skip, benchmark, numbers, timed
from tests.peers import partykit as program


@benchmark
def partykit():
    """The program is slow, so it runs once. It times itself, without reading the table."""
    if reason := program.why_no_partykit():
        raise Skip(reason)
    x, y = numbers(100_000)
    classes = pd.DataFrame(x).add_prefix("x").assign(y=pd.Categorical(y))
    x, risk = numbers(20_000, 10, classes=0)
    ends, losses = np.random.default_rng(1).exponential([[1], [2]], (2, len(x)))
    ends *= np.exp(-risk / 2)
    times = pd.DataFrame(x).add_prefix("x")
    times = times.assign(y=np.minimum(ends, losses), event=1.0 * (ends <= losses))
    frames = {"two classes, 100,000 x 20": classes, "survival times, 20,000 x 10": times}
    for (work, frame), theirs in zip(frames.items(), program.fits([*frames.values()]), strict=True):
        seconds, tree = timed(lambda frame=frame: program.ours(tl.grow, frame))
        same = "the same" if program.same_leaves(tree, frame, theirs.leaves) else "OTHER"
        note = f"{same} {len(tl.leaves(tree))} leaves"
        yield Result(work, "partykit", seconds, theirs.seconds, 10, note)
