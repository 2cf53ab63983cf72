"""`fit_ml` beside statsmodels and R's betareg, from a data frame to estimates and standard errors.

Each side's time is the best of three. Set RSCRIPT if Rscript with betareg is not on the path.
"""

import os
import subprocess
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from statsmodels.othermod.betareg import BetaModel

import bayes_bt as bt
from benchmarks.cases import CASES
from benchmarks.contenders import our_model
from benchmarks.harness import heading, row, timed

_R = """
library(betareg)
d <- read.csv(commandArgs(TRUE)[1])
fit <- function() {
  objects <- union(d$first, d$second)[-1]
  sides <- outer(d$first, objects, "==") - outer(d$second, objects, "==")
  z <- model.matrix(as.formula(commandArgs(TRUE)[2]), d)
  x <- do.call(cbind, lapply(seq_len(ncol(z)), function(at) z[, at] * sides))
  betareg(d$mark ~ 0 + x | 0 + z)
}
seconds <- min(replicate(3, system.time(result <<- fit())[["elapsed"]]))
cat(seconds, sprintf("%.6f", logLik(result)))
"""


def ours(case, frame):
    estimate = bt.fit_ml(our_model(bt, case, frame))
    estimate.coefficients()
    return estimate.log_likelihood


def statsmodels(case, frame):
    codes, names = pd.factorize(pd.concat([frame["first"], frame["second"]]))
    sides = np.subtract(*np.split(np.eye(len(names))[codes], 2))[:, 1:]
    z = pd.get_dummies(frame[list(case.covariates)], drop_first=True).assign(one=1).to_numpy(float)
    x = (z[:, :, None] * sides[:, None]).reshape(len(z), -1)
    result = BetaModel(frame["mark"].to_numpy(), x, exog_precision=z).fit(disp=False)
    assert np.isfinite(result.bse).all()
    return result.llf


def betareg(case, frame):
    with TemporaryDirectory() as folder:
        script, table = Path(folder, "fit.R"), Path(folder, "marks.csv")
        script.write_text(_R)
        frame.to_csv(table, index=False)
        command = [os.environ.get("RSCRIPT", "Rscript"), script, table, case.formula]
        return tuple(map(float, subprocess.check_output(command).split()))


def main():
    warnings.filterwarnings("ignore", "df_model")
    heading("Work", "`fit_ml`", "statsmodels", "betareg", "Our lead")
    for case in (CASES["small"], CASES["large"]):
        frame = case.frame()
        runs = [min(timed(side, case, frame) for _ in range(3)) for side in (ours, statsmodels)]
        seconds, maxima = zip(*runs, betareg(case, frame), strict=True)
        np.testing.assert_allclose(maxima, maxima[0], atol=1e-3)
        row(case.title, *(f"{s:.3f}" for s in seconds), f"{min(seconds[1:]) / seconds[0]:.1f}x")


if __name__ == "__main__":
    main()
