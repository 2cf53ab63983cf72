"""What each piece written here gains over a library's way, in process CPU time on simulated data.

The gain is the library's time over ours. A first run also compiles two models.
"""

import time
import warnings
from types import SimpleNamespace
from unittest.mock import patch

import arviz as az
import numba
import numpy as np
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import xarray as xr
from arviz_stats.base import array_stats
from pytensor.compile.mode import get_mode
from scipy import sparse

import bayes_bt as bt
from bayes_bt import algebra
from bayes_bt.engine import native, transport
from bayes_bt.engine.inlining import inline_kernels
from bayes_bt.engine.nuts import run_chains
from bayes_bt.fitting.sampling import target_of
from bayes_bt.results.pointwise import observations
from benchmarks.harness import fresh, heading, row
from benchmarks.surveys import survey

_ROWS = 15_000
_STOCK = SimpleNamespace(
    exp=pt.exp, log=pt.log, logistic=pt.sigmoid, softplus=pt.softplus, log_gamma=pt.gammaln
)
_CHAINS = {"draws": 1000, "chains": 2, "thin": 1, "seed": 1, "cores": 1, "progress_bar": False}


def cpu(function, *arguments, **keywords):
    """CPU seconds taken by all threads, and the result."""
    start = time.process_time()
    result = function(*arguments, **keywords)
    return time.process_time() - start, result


def model_of(judges, objects, taste, effects=None, **options):
    columns = {"first": "first", "second": "second", "response": "mark", "judge": "judge"}
    frame = survey(judges, objects, taste=taste)
    data = bt.Comparisons.from_long(frame, scale=bt.Metric(first=1, second=0), **columns)
    return bt.Model(data, judges=effects, **options)


def report(piece, rival, unit, ours, theirs):
    row(piece, rival, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{theirs / ours:.1f}")


def gradient_time(function, point):
    """Microseconds for a weighted sum of the function's values, and its gradient."""
    x, weights = pt.dvector(), pytensor.shared(np.linspace(1, 2, _ROWS))
    total = (weights * function(x)).sum()
    mode = get_mode("NUMBA").excluding("scalarize")
    compiled = pytensor.function([x], [total, pt.grad(total, x)], mode=mode, trust_input=True)
    compiled(point)
    return min(cpu(lambda: [compiled(point)[0] for _ in range(20)])[0] for _ in range(9)) / 20e-6


def special_functions():
    def beta(library):
        def log_normaliser(eta):
            return sum(library.log_gamma(5 * library.logistic(side)) for side in (eta, -eta))

        return log_normaliser

    point = np.random.default_rng(0).uniform(0.1, 4, _ROWS)
    for name, stock in vars(_STOCK).items():
        times = [gradient_time(each, point) for each in (getattr(algebra, name), stock)]
        report(f"`{name}`", "PyTensor's", "µs", *times)
    times = [gradient_time(beta(library), point) for library in (algebra, _STOCK)]
    report("The beta's normaliser, fused", "PyTensor's", "µs", *times)


def sparse_products():
    """The worths and tastes of 1,000 judges, who each mark the 15 pairs of 6 objects."""
    pairs = np.tile(np.transpose(np.triu_indices(6, 1)), (1000, 1))
    columns = np.hstack([pairs, pairs + 6 * (1 + np.arange(_ROWS) // 15)[:, None]])
    values = np.tile([1.0, -1.0], (_ROWS, 2))
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), 4 * np.arange(_ROWS + 1)))
    symbolic = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(matrix))
    at, entries = pytensor.shared(columns.astype(np.uint32)), pytensor.shared(values)
    point = np.random.default_rng(0).normal(size=matrix.shape[1])

    def squared(product):  # so that the gradient cannot be worked out when compiling
        return gradient_time(lambda x: product(x) ** 2, point)

    ours = squared(lambda x: algebra.product(matrix, x))
    for rival, product in {
        "`pytensor.sparse`": lambda x: pytensor.sparse.structured_dot(symbolic, x[:, None])[:, 0],
        "Indexing": lambda x: (entries * x[at]).sum(1),
    }.items():
        report("Sparse product", rival, "µs", ours, squared(product))


def operations():
    inline_kernels()  # as the process that compiles a model does
    special_functions()
    sparse_products()


def change_of_variables(name, model):
    """Time for the worst parameter's effective draws, with tuning and the search for the mode."""

    @numba.cfunc(native.EXPAND)
    def unchanged(size, expanded_size, v, x, table):
        for at in range(size):
            x[at] = v[at]
        return 0

    def cost(function, *arguments, **settings):
        seconds, chains = cpu(function, *arguments, **_CHAINS, **settings)
        varying = chains.draws[..., chains.draws.std((0, 1)) > 1e-9]
        return 1000 * seconds / array_stats.ess(np.moveaxis(varying, -1, 0)).min()

    target, unit = target_of(model), "ms per effective draw"
    ours = cost(target.sample, tune=300 if model.priors.scales else 100)
    zeros, low_rank = np.zeros_like(target._diagonal.mode), {"adaptation": "low_rank", "tune": 800}
    bare = SimpleNamespace(**vars(target._density), mode=zeros)
    with patch.object(transport, "expand", unchanged):
        report(name, "nutpie's low rank", unit, ours, cost(run_chains, bare, **low_rank))
    if model.priors.scales:
        # With no information the transport is the usual non-centred form.
        plain = transport.Transport(target._density, target._hierarchy, zeros, zeros)
        report(name, "The same, non-centred", unit, ours, cost(run_chains, plain, **low_rank))


class Refits(az.SamplingWrapper):
    """ArviZ's way to refit, on our sampler."""

    def __init__(self, fit, unit):
        super().__init__(fit.model, fit.extend("log_likelihood", unit=unit))
        self.fit, self.unit, self.scored = fit, unit, observations(fit, unit)

    def sel_observations(self, left_out):
        left_out = np.atleast_1d(left_out)
        return self.model.counting(self.scored.count_without(left_out)), left_out

    def sample(self, model):
        return model.refit(seed=1, progress=False)

    def get_inference_data(self, fit):
        return fit

    def log_likelihood__i(self, left_out, fit):
        kinds, at = np.unique(self.scored.kind[left_out], return_inverse=True)
        values = np.hstack(list(self.scored.log_likelihoods(fit.points, kinds)))[:, at]
        return xr.DataArray(values.reshape(4, 1000, -1), dims=["chain", "draw", self.unit])


def cross_validation():
    def both(piece, rival, ours, theirs):
        (seconds, found), (rival_seconds, expected) = cpu(ours), cpu(theirs)
        piece = f"{piece} (elpd {found.elpd:.1f}; ArviZ {expected.elpd:.1f})"
        report(piece, rival, "s", seconds, rival_seconds)

    large = model_of(600, 6, 0).fit(seed=1, progress=False)
    both(
        "Subsampled LOO, 9,000 rows",
        "`az.loo_subsample`",
        large.loo,
        lambda: az.loo_subsample(large.extend("log_likelihood"), 1000, pointwise=True),
    )
    small = model_of(100, 6, 0).fit(seed=1, progress=False)
    both(
        "10-fold, 1,500 rows",
        "`az.loo_kfold`",
        lambda: small.kfold(progress=False),
        lambda: az.loo_kfold((refits := Refits(small, "comparison")).idata_orig, refits),
    )
    # A few judges, whose tastes the model leaves out, defeat importance sampling.
    uneven = model_of(8, 12, 1.0).fit(seed=1, progress=False)
    both(
        "LOO with refits, 8 judges",
        "`az.reloo`",
        lambda: uneven.loo("judge", progress=False),
        lambda: az.reloo(Refits(uneven, "judge"), pointwise=True),
    )


def sampling():
    warnings.simplefilter("ignore")
    change_of_variables("Transport, no tastes", model_of(100, 6, 0, worth="~ sex + cab"))
    change_of_variables("Transport, 12 judges' tastes", model_of(12, 6, 0.5, bt.JudgeEffects()))
    cross_validation()


def main():
    heading("Piece", "Against", "Ours", "Theirs", "Gain")
    for part in (operations, sampling):
        fresh(part, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


if __name__ == "__main__":
    main()
