"""`Model`: where an analysis starts."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bayes_bt.data.comparisons import Comparisons
from bayes_bt.errors import ConvergenceWarning
from bayes_bt.model.specification import Specification
from bayes_bt.results import simulation
from bayes_bt.results.estimate import Estimate
from bayes_bt.workflow.estimation import find_mode
from bayes_bt.workflow.fit import Fit
from bayes_bt.workflow.sampling import choose_seed, sample

if TYPE_CHECKING:
    import os

    import pymc as pm


class Model(Specification):
    """A Bradley-Terry model of some comparisons. Print it to see what was chosen.

    Parameters
    ----------
    data
        The comparisons.
    family
        `Beta()`, `Categorical()` or `Cumulative()`. By default it follows from the scale.
    worth
        A formula of judge covariates, each term of which has its own log-worths.
    objects
        A formula of object covariates, which then stand in for the objects.
    residual
        Whether each object also departs from what its covariates give.
    position
        A formula for the advantage of being first, such as "~ 1" or "~ 0 + home".
    missing
        `MCAR()`, `MNAR()` or `CompleteCases()`. By default a skip is passed over.
    dependence
        `Dependence()`, between the answers of one judge to pairs that share an object.
    judges
        "auto" adds `JudgeEffects()` if several judges answer more than once, and neither
        dependence nor classes is asked for. None treats all answers as independent.
    classes
        `LatentClasses(n)`.
    priors
        Replacements by name, for those listed in `model.priors`.
    """

    def fit(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        tune: int | None = None,
        target_accept: float | None = None,
        cores: int | None = None,
        progress: bool | None = None,
    ) -> Fit:
        """Sample the posterior with nutpie. The same seed gives the same draws.

        Draws that fail their checks are made again with smaller steps or longer chains, unless
        `tune` or `target_accept` is given. If they still fail, there is a `ConvergenceWarning`.
        Progress shows as a bar, or in a pipe as a line now and then, unless `progress` is False.
        """
        posterior = sample(
            self,
            draws=draws,
            chains=chains,
            seed=seed,
            tune=tune,
            target_accept=target_accept,
            cores=cores,
            progress=progress,
        )
        fit = object.__new__(Fit)
        vars(fit).update(vars(posterior))
        if problems := fit.convergence.problems:
            warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=2)
        return fit

    def __getattr__(self, name: str) -> NoReturn:
        of_fit = name == "model" or (not name.startswith("_") and hasattr(Fit, name))
        hint = "; that belongs to a fit, so call model.fit() first" if of_fit else ""
        raise AttributeError(f"A Model has no {name!r}{hint}.")

    def mode(self, flat: bool = False) -> Estimate:
        """The PyMC model's posterior mode. Under flat priors it is the ML estimate."""
        return find_mode(self, flat=flat)

    def simulate(
        self, parameters: Mapping[str, Any] | None = None, *, seed: int | None = None
    ) -> Comparisons:
        """New answers to the same comparisons, and new skips if the model has a mechanism.

        `parameters` gives values in the user's units, as in {"log_worth": [0.5, 0, -0.5],
        "taste_scale": 0.4}; with covariates, one row for each term. The rest come from the priors.
        """
        rng = np.random.default_rng(choose_seed(seed))
        return simulation.simulate(
            self, simulation.parameter_vector(self, parameters or {}, rng), rng
        )

    def to_pymc(self, *, observed: bool = False) -> "pm.Model":
        """The posterior as a PyMC model to read, sample or extend.

        The likelihood is a potential over collapsed cells. With `observed=True` it is an observed
        variable, `answer`, which PyMC's predictive and log-likelihood functions can use.
        """
        from bayes_bt.model.exported import named_model

        return named_model(self, observed=observed)


def load(path: "str | os.PathLike[str]") -> Fit:
    """Open a fit that `fit.save` wrote. No code in the file is ever run."""
    from bayes_bt.results import storage

    _, posterior, groups = storage.read(path, Model)
    fit = Fit(posterior.model, posterior.parameters, posterior.statistics, posterior.settings)
    fit.added.update(groups)
    return fit
