"""R's survival and rpart packages, run on data frames with the columns `time` and `event`."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.peers.programs import _run


def why_no_r():
    command = ["Rscript", "-e", "find.package(c('survival', 'rpart'))"]
    found = shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode
    return None if found else "needs R with survival and rpart"


def answers(code, frames):
    """For each frame, the vectors that some R code, which sees it as `d`, passes to `say`."""
    script = f"""
    library(survival)
    say <- function(...) for (x in list(...)) cat(sprintf("%.17g", as.numeric(x)), "|")
    for (file in commandArgs(TRUE)) {{
      d <- read.csv(file, stringsAsFactors = TRUE)
      {code}
      cat("\\n")
    }}
    """
    with TemporaryDirectory() as folder:
        (path := Path(folder, "r")).write_text(script)
        files = [Path(folder, str(number)) for number in range(len(frames))]
        for file, frame in zip(files, frames, strict=True):
            frame.to_csv(file, index=False, float_format="%.17g")
        lines = _run("Rscript", path, *files).replace("NA", "nan").splitlines()
    return [[np.array(part.split(), float) for part in line.split("|")[:-1]] for line in lines]
