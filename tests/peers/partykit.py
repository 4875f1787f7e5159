"""R's partykit::ctree, run on data frames of floats and pandas categoricals.

The target is `y`. A column `event` makes it a survival time, and a column `count` counts the rows.
"""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import treelib_fp as tl
from tests.peers.programs import _csv, _level_counts, _run

SCRIPT = """
suppressMessages(library(partykit))
invisible(ctree(Species ~ ., iris))  # so that the first fit loads nothing
for (file in commandArgs(TRUE)) {
  sizes <- scan(file, nlines = 1, quiet = TRUE)
  table <- read.csv(file, skip = 1, colClasses = "numeric")
  for (i in which(sizes != 0)) table[[i]] <- factor(table[[i]], ordered = sizes[i] < 0)
  count <- table$count
  table$count <- NULL
  model <- if (is.null(table$event)) y ~ . else survival::Surv(y, event) ~ .
  seconds <- system.time(fit <- ctree(model, table, weights = count))[["elapsed"]]
  features <- setdiff(names(table), c("y", "event"))
  tests <- info_node(node_party(fit))$criterion
  cat(seconds, "|", fitted(fit)[["(fitted)"]], "|")
  cat(sprintf("%.17g", as.numeric(tests["p.value", ])[match(features, colnames(tests))]), "\\n")
}
"""


class Fitted(NamedTuple):
    """Each row's leaf, and each feature's adjusted p-value at the root: NaN if it has none."""

    seconds: float
    leaves: np.ndarray
    p_values: np.ndarray


def why_no_partykit():
    command = ["Rscript", "-e", "stopifnot(nzchar(system.file(package = 'partykit')))"]
    found = shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode
    return None if found else "needs Debian's r-cran-partykit and r-cran-coin"


def fits(frames):
    """One run of R fits them all."""
    with TemporaryDirectory() as folder:
        (script := Path(folder, "r")).write_text(SCRIPT)
        files = [Path(folder, str(number)) for number in range(len(frames))]
        for file, frame in zip(files, frames, strict=True):
            signs = [-1 if getattr(dtype, "ordered", False) else 1 for dtype in frame.dtypes]
            sizes = " ".join(map(str, np.multiply(signs, _level_counts(frame))))
            file.write_text(f"{sizes}\n{_csv(frame, header=True)}")
        lines = _run("Rscript", script, *files).replace("NA", "nan").splitlines()
    parts = ([np.array(part.split(), float) for part in line.split("|")] for line in lines)
    return [Fitted(seconds.item(), *rest) for seconds, *rest in parts]


def ours(call, frame):
    """`grow`, or another call with its arguments, as `fits` reads the frame."""
    config = tl.ctree() if frame["y"].dtype == "category" else tl.ctree_regression()
    config = tl.ctree_survival(event="event") if "event" in frame else config
    return call(
        frame, "y", config, **{"weights": "count", "counts": True} if "count" in frame else {}
    )


def same_leaves(tree, data, leaves):
    ours = tl.apply(tree, data).tolist()
    return len(set(ours)) == len(set(leaves)) == len(set(zip(ours, leaves, strict=True)))
