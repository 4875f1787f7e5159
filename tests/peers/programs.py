"""Weka's J48 and R's rpart, run on data frames whose last column is the target.

Columns are floats or pandas categoricals. Levels are handed over as their codes, so none needs
quoting, and both programs see them in the same order as we do.
"""

import math
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import treelib_fp as tl

WEKA = Path("/usr/share/java/weka.jar")

RPART = """
files <- commandArgs(TRUE)
read <- function(file) {
  table <- read.csv(file, na.strings = "?", colClasses = "numeric")
  sizes <- scan(files[1], quiet = TRUE)
  for (i in which(sizes > 0)) table[[i]] <- factor(table[[i]], levels = seq_len(sizes[i]) - 1)
  setNames(table, c(paste0("x", seq_len(ncol(table) - 1)), "y"))
}
train <- read(files[2])
seconds <- system.time(fit <- rpart::rpart(y ~ ., train, xval = 0, cp = as.numeric(files[4])))
answers <- as.matrix(predict(fit, read(files[3])))
cat(seconds[["elapsed"]], sum(fit$frame$var == "<leaf>"), sprintf("%.17g", t(answers)))
"""


class Fitted(NamedTuple):
    """A program's fit. `answers` has the class probabilities, or the mean, of each new row."""

    seconds: float
    leaves: int
    answers: np.ndarray


def like_rpart(classifies, **changes):
    """The configuration that grows rpart's tree."""
    options = {
        "min_split": 20,
        "min_leaf": 7,
        "max_depth": 30,
        "choose": tl.best_positive,
        "missing": tl.surrogates(),
        "prune": tl.cost_complexity(cp=0.01),
    }
    return (tl.cart if classifies else tl.cart_regression)(**options | changes)


def below_midpoint(gap):
    """The threshold at which `x <= threshold` is rpart's `x < midpoint`."""
    return math.nextafter((gap.low + gap.high) / 2, -math.inf)


def why_no_j48():
    return None if WEKA.exists() and shutil.which("java") else "needs Debian's weka"


def why_no_rpart():
    command = ["Rscript", "-e", "library(rpart)"]
    found = shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode
    return None if found else "needs Debian's r-cran-rpart"


def rpart(train, new, cp=0.01):
    with TemporaryDirectory() as folder:
        script, sizes, *tables = (Path(folder, name) for name in ("r", "sizes", "train", "new"))
        script.write_text(RPART)
        sizes.write_text(" ".join(map(str, _level_counts(train))))
        for file, frame in zip(tables, (train, new), strict=True):
            file.write_text(_csv(frame, header=True))
        seconds, leaves, *answers = _run("Rscript", script, sizes, *tables, cp).split()
    return Fitted(float(seconds), int(leaves), np.array(answers, float).reshape(len(new), -1))


def j48(train, new, *options, weights=None):
    """Empty leaves are not counted, and probabilities have three decimals."""
    with TemporaryDirectory() as folder:
        model, seen, unseen = (Path(folder, name) for name in ("model", "train.arff", "new.arff"))
        seen.write_text(_arff(train, weights))
        unseen.write_text(_arff(new))
        program = "java", "-Xmx4g", "-Xss64m", "-cp", WEKA, "weka.classifiers.trees.J48"
        report = _run(*program, *options, "-t", seen, "-d", model, "-no-cv")
        listing = _run(*program, "-l", model, "-T", unseen, "-p", 0, "-distribution")
    seconds = float(re.search(r"build model: (\S+)", report)[1])
    leaves = int(re.search(r"Number of Leaves\D+(\d+)", report)[1]) - report.count("(0.0)")
    rows = [line.split()[-1] for line in listing.splitlines() if "*" in line]
    answers = [row.replace("*", "").split(",") for row in rows]
    return Fitted(seconds, leaves, np.array(answers, float))


def _run(*command):
    return subprocess.run(map(str, command), capture_output=True, text=True, check=True).stdout


def _level_counts(frame):
    return [len(dtype.categories) if dtype == "category" else 0 for dtype in frame.dtypes]


def _csv(frame, header):
    def numbers(column):
        return column.cat.codes.where(column.notna()) if column.dtype == "category" else column

    return frame.apply(numbers).to_csv(index=False, header=header, na_rep="?", float_format="%.17g")


def _arff(frame, weights=None):
    kinds = (
        "{" + ",".join(map(str, range(count))) + "}" if count else "numeric"
        for count in _level_counts(frame)
    )
    attributes = "".join(f"@attribute x{i} {kind}\n" for i, kind in enumerate(kinds))
    rows = _csv(frame, header=False).splitlines()
    if weights is not None:
        rows = [f"{row},{{{weight}}}" for row, weight in zip(rows, weights, strict=True)]
    return "\n".join([f"@relation table\n{attributes}@data", *rows, ""])


def random_frame(seed, rows, classes, *, levels=(2, 3, 5), missing=0.15):
    """Related numbers and categories with gaps, and a target of so many classes (0: a number)."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=(3, rows))

    def related():
        return random.normal(size=3) @ hidden + random.normal(size=rows)

    def category(values, count):
        codes = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
        return pd.Categorical([f"v{code:02}" for code in random.permutation(count)[codes]])

    columns = {f"n{places}": related().round(places) for places in (0, 1, 3)}
    columns |= {f"c{i}": category(related(), count) for i, count in enumerate(levels)}
    frame = pd.DataFrame(columns)
    frame = frame.mask(random.random(frame.shape) < missing)
    return frame.assign(y=category(related(), classes) if classes else related())
