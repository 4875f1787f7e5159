"""Batches of tallies for the tests of the hidden axis."""

import numpy as np

from treelib_fp.vectorize import vectorize


class Tallies:
    """The columns of an array as arguments. Counts how many were asked for one at a time."""

    def __init__(self, data, asked=None):
        self.data = data.view()
        self.data.flags.writeable = False
        self.size = data.shape[-1]
        self.asked = [] if asked is None else asked

    def hidden(self, call):
        return (call.hide(self.data),)

    def plain(self, i):
        self.asked.append(i)
        return (self.data[..., i],)

    def each(self, items):
        return map(self.plain, items)

    def take(self, index):
        return Tallies(self.data.take(index, axis=-1), self.asked)

    def suspects(self):
        return [int(self.data.min(axis=0).argmin())] if self.data.ndim == 2 else []


def counts(classes=3, size=600, *, zeros=0.2, seed=0):
    """Whole class counts, with ties and absent classes but no empty tally."""
    random = np.random.default_rng(seed)
    data = random.integers(1, 9, (classes, size)) * (random.random((classes, size)) >= zeros)
    data[random.integers(classes, size=size), np.arange(size)] += 1
    return data.astype(float)


def is_real(array):
    """Tells an array from a stand-in, as no honest function would."""
    return hasattr(array, "__array_interface__")


def one_at_a_time(function, data):
    with np.errstate(all="ignore"):
        return np.array([float(function(*Tallies(data).plain(i))) for i in range(data.shape[-1])])


def through_the_axis(function, data, **options):
    """The results, and the share of the items that took a plain call."""
    tallies = Tallies(data)
    with np.errstate(all="ignore"):
        results = vectorize(function, "impurity", **options)(tallies)
    return results, len(tallies.asked) / tallies.size
