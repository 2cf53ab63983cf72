"""`Model`: where an analysis starts."""

# So that `inspect.signature` needs none of the names that only a type checker imports.
from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from html import escape
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bayes_bt.components import COMPONENTS, Component, Request
from bayes_bt.components.classes import LatentClasses
from bayes_bt.components.dependence import Dependence
from bayes_bt.components.judges import JudgeEffects, Judges
from bayes_bt.components.skips import MCAR, MNAR, CompleteCases, Skips
from bayes_bt.components.user_terms import Term, UserTerms
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.doubts import id_doubts
from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import Terms
from bayes_bt.distributions import Prior
from bayes_bt.errors import ConvergenceWarning, DataError, SpecError, require_choice
from bayes_bt.families import FAMILIES, Family
from bayes_bt.fit import Fit
from bayes_bt.fitting import sampling
from bayes_bt.fitting.estimation import find_mode
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.priors import Priors
from bayes_bt.results import simulation
from bayes_bt.results.estimate import Estimate

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_STARTS_FOR_EACH_CLASS = 5


class Model:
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
        "auto" adds `JudgeEffects()` where judges meet the same objects often enough for tastes to
        matter, and neither dependence nor classes is asked for. None treats answers as independent.
    groups
        Columns such as prompts, scenes or classrooms, whose levels each shift the log-worths. They
        may be crossed with the judges or hold them. Results then average over new groups too.
    classes
        `LatentClasses(n)`.
    priors
        Replacements by name, for those listed in `model.priors` or for any single coefficient.
    terms
        Functions that are called inside the `pm.Model` with a frame of the comparisons. Each
        returns what to add to some predictors, as in {"eta": a tensor with a value for each row}.

    Attributes
    ----------
    source, options
        The arguments as they were given.
    data, judges
        The comparisons that the model scores, and the judge effects that it has.

    Examples
    --------
    >>> by_sex = bt.Model(data, worth="~ sex", position="~ 1")
    """

    def __init__(
        self,
        data: Comparisons,
        family: Family | None = None,
        *,
        worth: str = "~ 1",
        objects: str | None = None,
        residual: bool = False,
        position: str | None = None,
        missing: MCAR | MNAR | CompleteCases | None = None,
        dependence: Dependence | None = None,
        judges: JudgeEffects | Literal["auto"] | None = "auto",
        groups: Sequence[str] | str = (),
        classes: LatentClasses | None = None,
        priors: Mapping[str, Prior] | None = None,
        terms: Sequence[Term] = (),
    ) -> None:
        self.family = _suitable_family(data, family)
        self.source = data
        self.options: dict[str, Any] = {
            "family": self.family,
            "worth": worth,
            "objects": objects,
            "residual": residual,
            "position": position,
            "missing": missing,
            "dependence": dependence,
            "judges": judges,
            "groups": groups,
            "classes": classes,
            "priors": dict(priors or {}),
            "terms": terms,
        }
        data = missing.select(data) if isinstance(missing, CompleteCases) else data
        self.data = data = replace(data, row_id=np.arange(len(data))) if terms else data
        with data.explaining_absent_columns():
            self.density = self.family.bind(data)
            request = Request(data, self.density, self.options)
            for kind in COMPONENTS:
                request.built.append(kind(request))
        self.components = request.built
        self.judges = self._component(Judges).chosen
        self.skipping = self._component(Skips).skipping
        self.user_terms = self._component(UserTerms)
        self.design = self.design_for(data, sorted(request.effects.values(), key=_off_eta))
        defaults: dict[str, Prior] = {}
        for component in self.components:
            component.check(self.design)
            defaults |= component.priors
        self.priors = Priors(self.design, defaults, priors or {})
        self.likelihood = Likelihood(self.design, self.density, self.skipping)

    def fit(
        self,
        *,
        sampler: Literal["auto", "nuts", "marginal", "pymc"] = "auto",
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        tune: int | None = None,
        target_accept: float | None = None,
        cores: int | None = None,
        progress: bool | None = None,
    ) -> Fit:
        """Sample the posterior. The same seed gives the same draws.

        Draws that fail their checks are made again with smaller steps or longer chains, unless
        `tune` or `target_accept` is given. If they still fail, there is a `ConvergenceWarning`.
        Progress shows as a bar, or in a pipe as a line now and then, unless `progress` is False.

        `sampler` is "nuts" for the library's compiled engine, "pymc" for `pm.sample` on
        `to_pymc()`, and "marginal" for independent draws with the judges' tastes integrated out.
        By default that approximation serves many judges if it passes its own check, and the engine
        runs wherever else it can.

        Examples
        --------
        >>> skipped.fit(seed=1, progress=False).headline().index[0]
        'ST'
        """
        fit = self.refit(
            sampler=sampler,
            draws=draws,
            chains=chains,
            seed=seed,
            tune=tune,
            target_accept=target_accept,
            cores=cores,
            progress=progress,
        )
        return _warned(fit)

    def refit(self, **settings: Any) -> Fit:
        """`fit` with no warning, for a caller that reports on convergence itself."""
        return sampling.sample(self, **settings)

    def to_pymc(self, *, observed: bool | None = None, latent: bool = False) -> pm.Model:
        """The posterior as a PyMC model, to read or to sample.

        Parameters
        ----------
        observed
            Whether the answers are an observed variable, `answer`, which PyMC's predictive and
            log-likelihood functions can use. By default they are, unless a judge's answers have
            only a joint density. If not, the likelihood is a potential, and is quicker.
        latent
            Whether the skipped answers are a variable, `latent_answer`, and not summed out.

        Examples
        --------
        >>> model.to_pymc().named_vars_to_dims["worth"]
        ('object',)
        """
        from bayes_bt.posterior.builder import build

        return build(self, observed=observed, latent=latent).pymc

    def from_idata(self, idata: xr.DataTree, *, seed: int = 0) -> Fit:
        """A `Fit` from any sampler's draws of `to_pymc()`. Draws of another model are refused.

        `seed` serves the fit's later random numbers, such as its predictive checks.

        Examples
        --------
        >>> import pymc as pm
        >>> idata = pm.sample(model=model.to_pymc(), chains=4)  # doctest: +SKIP
        >>> model.from_idata(idata).worth()  # doctest: +SKIP
        """
        from bayes_bt.fitting.from_pymc import from_idata

        fit = from_idata(self, idata, {"seed": sampling.choose_seed(seed)})
        return _warned(sampling.checked(fit, "external"))

    def mode(self, flat: bool = False) -> Estimate:
        """The posterior mode, with any tastes integrated out. Under flat priors it is ML's.

        Examples
        --------
        >>> skipped.mode().worth()["worth"].idxmax()
        'ST'
        """
        return find_mode(self, flat=flat)

    def simulate(
        self, parameters: Mapping[str, Any] | None = None, *, seed: int | None = None
    ) -> Comparisons:
        """New answers to the same comparisons, and new skips if the model has a mechanism.

        `parameters` gives values in the user's units, as in {"log_worth": [0.5, 0, -0.5],
        "taste_scale": 0.4}; with covariates, one row for each term. The rest come from the priors.
        The data may be a design whose responses are all blank.

        Examples
        --------
        >>> len(bt.Model(data).simulate({"taste_scale": 0.5}, seed=1).judges)
        111
        """
        self.user_terms.refuse("simulate", "Use pm.sample_prior_predictive on model.to_pymc().")
        rng = np.random.default_rng(sampling.choose_seed(seed))
        return simulation.simulate(
            self, simulation.parameter_vector(self, parameters or {}, rng), rng
        )

    def replace(self, **changes: Any) -> Self:
        """The same model with some arguments changed.

        Examples
        --------
        >>> simpler = model.replace(worth="~ sex")
        """
        for name in changes:
            require_choice("replace: argument", name, ["data", *self.options])
        arguments: dict[str, Any] = {"data": self.source} | self.options | changes
        return type(self)(**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        # The design holds closures, so another process rebuilds it from the arguments.
        return partial(type(self), self.source, **self.options), ()

    def design_for(self, data: Records, effects: list[Effect] | None = None) -> Design:
        """The model's effects on other rows, which name the same objects and judges."""
        effects = list(self.design.effects.values()) if effects is None else effects
        unlinked = self.density.unlinked(data.share)
        omitted = {e.name: unlinked for e in effects if e.of_worth and unlinked is not None}
        return Design(effects, data, omitted)

    def on(self, data: Comparisons) -> Self:
        """The same parameters and priors, scoring other answers by the same objects and judges."""
        other = object.__new__(type(self))  # not copy(), which would rebuild it by `__reduce__`
        vars(other).update(vars(self), data=data, design=self.design_for(data))
        other.likelihood = Likelihood(other.design, self.density, self.skipping)
        return other

    def of_rows(self, rows: np.ndarray) -> Self:
        """The same shared parameters and priors, with the judge effects of these rows alone."""
        data, other = self.data.take(rows), self.on(self.data)
        own = [effect.rebuild(data) for effect in self.design.judge_effects if effect.rebuild]
        other.design = self.design_for(data, self.design.shared_effects + own)
        other.priors = Priors(other.design, {}, dict(self.priors))
        return other.on(data)

    def counting(self, count: np.ndarray) -> Self:
        """The model with each row counted this often."""
        rows = np.flatnonzero(count)
        return self.on(self.data.take(rows, count[rows]))

    @cached_property
    def starts(self) -> list[np.ndarray]:
        """Parameters to climb from: the priors' centres, scattered if there may be many modes."""
        centre, design = self.priors.centre(), self.design
        scattered = [
            design.positions(name).ravel()
            for name, effect in design.effects.items()
            if effect.hints.many_modes
        ]
        if not scattered:
            return [centre]
        positions, rng = np.concatenate(scattered), np.random.default_rng(0)
        starts = np.tile(centre, (_STARTS_FOR_EACH_CLASS * design.n_classes, 1))
        starts[:, positions] += rng.normal(0, 0.5, (len(starts), len(positions)))
        return list(starts)

    @property
    def scored(self) -> np.ndarray:
        """Which rows the likelihood scores: a skip counts only under a model of skipping."""
        return self.data.answered | (self.skipping is not None)

    @cached_property
    def doubts(self) -> list[str]:
        """The data's doubts, less those about unused columns; and any about ids used as numbers.

        Examples
        --------
        >>> model.doubts
        []
        """
        effects = self.design.effects.values()
        traits = {name for e in effects if e.level_terms for name in e.level_terms.columns.values()}
        numbers = {name for e in effects if e.terms for name in _quantities(e.terms)}
        of_objects = {name for e in effects if e.level_terms for name in _quantities(e.level_terms)}
        return [
            *self.source.doubts_for(self.design.covariates | traits),
            *id_doubts(self.data.covariates, numbers, may_group=True),
            *id_doubts(self.data.object_covariates, of_objects, may_group=False),
        ]

    def describe(self, *, hints: bool = True) -> list[str]:
        """The model in words, a line for each part, with hints on its options."""
        return [line for component in self.components for line in component.describe(hints=hints)]

    def __repr__(self) -> str:
        priors = (f"  {line}" for line in repr(self.priors).splitlines())
        return "\n".join([*self.describe(), "Priors:", *priors])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _component[Kind: Component](self, kind: type[Kind]) -> Kind:
        return next(component for component in self.components if isinstance(component, kind))


def load(path: str | os.PathLike[str], *, terms: Sequence[Term] | None = None) -> Fit:
    """Open a fit that `fit.save` wrote. No code in the file is ever run.

    If the model had terms of the user's own, their functions are needed only to sample it again.

    Examples
    --------
    >>> fit.save("emotions.nc")
    >>> np.allclose(bt.load("emotions.nc").worth(), fit.worth())
    True
    """
    from bayes_bt.saving import storage

    return storage.read(path, (Model, Fit), terms)


def _warned(fit: Fit) -> Fit:
    if problems := fit.convergence.problems:
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=3)
    return fit


def _quantities(terms: Terms) -> list[str]:
    """The columns that a formula reads as numbers, other than to pick out a value."""
    trends = " ".join(name for name in terms.names if "==" not in name and "!=" not in name)
    return [c for name, c in terms.columns.items() if name in trends and not terms.has_levels(c)]


def _off_eta(effect: Effect) -> bool:
    """Tables list the effects on eta before the rest."""
    return "eta" not in effect.feeds


def _suitable_family(data: Comparisons, family: Family | None) -> Family:
    if not isinstance(data, Comparisons):
        raise DataError("data must be Comparisons; build them with Comparisons.from_long(...).")
    if isinstance(family, str):
        raise SpecError(f"family={family!r} is text; give Beta(), say, or a formula as worth=.")
    suitable = [kind for kind in FAMILIES if isinstance(data.scale, kind.scale_type)]
    if family is not None and not isinstance(family, tuple(suitable)):
        choices = " or ".join(f"{kind.__name__}()" for kind in suitable)
        raise SpecError(f"family={family!r} does not suit the scale {data.scale!r}; use {choices}.")
    return family or suitable[0]()
