"""The configuration, and what its parts see."""

from treelib_fp.protocols.choosing import Chooser, Contest
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.missing import Choice, Missing
from treelib_fp.protocols.offers import Cuts, Gap, Pattern
from treelib_fp.protocols.statistic import OneHot, RowStatistic, Statistic, Totals
from treelib_fp.protocols.views import Candidate, Column, OpenNode, Schema, Winner

__all__ = [
    "Candidate",
    "Choice",
    "Chooser",
    "Column",
    "Config",
    "Contest",
    "Cuts",
    "Gap",
    "Missing",
    "OneHot",
    "OpenNode",
    "Pattern",
    "RowStatistic",
    "Schema",
    "Statistic",
    "Totals",
    "Winner",
]
