"""What a node of a causal tree holds."""

from math import inf, pi, sqrt, tan
from numbers import Real
from typing import NamedTuple

import numpy as np

from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import figure


class Effect(NamedTuple):
    """A treatment's effect and its standard error, from rows that chose no split.

    The means are as they were seen. The effect is their difference, adjusted for the features.
    `freedom` is the degrees of freedom of the standard error. A node with too few rows of an arm
    has none: it repeats its parent's effect and means, and its standard error is infinite.
    """

    effect: float
    standard_error: float
    treated_weight: float
    treated_mean: float
    control_weight: float
    control_mean: float
    freedom: float = inf

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval of the effect, by Student's t.

        >>> [round(end, 3) for end in Effect(5.0, 1.0, 6.0, 7.0, 6.0, 2.0, 10.0).interval()]
        [2.772, 7.228]
        """
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}")
        reach = student_t(level, self.freedom) * self.standard_error if self.freedom else inf
        return self.effect - reach, self.effect + reach

    def describe_in(self, tree: object) -> Description:
        """The effect with its standard error and interval, or else why it has none."""
        figures = {"effect": self.effect, "se": self.standard_error}
        if self.freedom:
            return Description(figures, "effect", interval=self.interval(), title="effect on")
        text = f"{figure(self.effect)} (its parent's: too few rows)"
        return Description({"effect": self.effect}, "effect", text=text, title="effect on")


def student_t(level: float, freedom: float) -> float:
    """The t that is exceeded in size with probability `1 - level`, to about five digits.

    The angle whose tangent is t / sqrt(freedom) has the density cos ** (freedom - 1).
    """
    freedom = min(max(freedom, 1), 1e8)
    angles = np.linspace(0, min(pi / 2, 8 / sqrt(freedom)), 2049)
    areas = np.append(0, (np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)).cumsum())
    return sqrt(freedom) * tan(np.interp(level * areas[-1], areas, angles))
