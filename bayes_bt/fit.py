"""`Fit`: a posterior, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_bt.checks import breakdowns, predictive
from bayes_bt.checks.convergence import Convergence
from bayes_bt.checks.diagnosis import Diagnosis, diagnose
from bayes_bt.checks.judge_fit import judge_fit, without_flagged
from bayes_bt.checks.mixing import mixing
from bayes_bt.checks.object_fit import object_fit
from bayes_bt.data.files import Source
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.errors import SpecError
from bayes_bt.results import prediction
from bayes_bt.results.base import Result, figure
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.draws import rank_chances, rank_table, summarise_draws
from bayes_bt.results.groups import group_worths
from bayes_bt.results.judge_draws import lacks_judge_effects
from bayes_bt.results.judges import judge_worths
from bayes_bt.results.quantities import At, Of, covariate_values
from bayes_bt.results.reliability import reliability
from bayes_bt.results.term_evidence import term_evidence

if TYPE_CHECKING:
    import xarray as xr
    from arviz_stats.utils import ELPDData

    from bayes_bt.model import Model


@dataclass(eq=False, repr=False)
class Fit(Result):
    """Draws from a model's posterior. An `estimate` is their mean, and intervals are equal-tailed.

    Methods that draw random numbers follow the fit's own seed.

    Attributes
    ----------
    parameters
        (chains, draws, size), in the model's internal units. An approximate fit has one chain, and
        leaves out the judges' effects.
    statistics
        The sampler's statistics, each (chains, draws).
    settings
        How the draws were made, the seed and the library versions included.
    term_draws, term_log_priors
        The variables of the user's terms, and the log densities of their top-level priors.

    Examples
    --------
    >>> fit.headline().index[-1]
    'boredom'
    """

    model: Model
    parameters: np.ndarray
    statistics: dict[str, np.ndarray]
    settings: dict[str, Any]
    term_draws: dict[str, xr.DataArray] = field(default_factory=dict)
    term_log_priors: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def points(self) -> np.ndarray:
        return self.parameters.reshape(-1, self.parameters.shape[-1])

    @property
    def scales(self) -> Collection[str]:
        return self.model.priors.scales

    @property
    def is_approximate(self) -> bool:
        """Whether the draws are independent ones, with the judges' tastes integrated out."""
        return lacks_judge_effects(self.model, self.parameters)

    def thinned(self, most: int) -> np.ndarray:
        """At most this many points, spread evenly over the chains."""
        points = self.points
        return points[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]

    def generator(self, seed: int | None, purpose: str) -> np.random.Generator:
        """Random numbers that follow from the fit's own seed, unless another is given."""
        return np.random.default_rng(
            [self.settings["seed"] if seed is None else seed, *purpose.encode()]
        )

    @property
    def probes(self) -> np.ndarray:
        return self.points

    def summarise(
        self, values: np.ndarray, index: pd.Index, *, probability: bool = False
    ) -> pd.DataFrame:
        return summarise_draws(values, index)

    def worth(
        self, at: At = None, *, of: Of = "population", latent_class: int | None = None
    ) -> pd.DataFrame:
        """Each object's worth, log-worth and rank, with intervals, and its chance of being best.

        `latent_class` gives the worths of one class, by its number.

        Examples
        --------
        >>> print(fit.worth({"sex": "female"})["worth"].sum().round(6))
        1.0
        """
        at = covariate_values(self.model, at)
        ranks = self.ranks(at, of=of, latent_class=latent_class).drop(columns="mean_rank")
        worth = super().worth(at, of=of, latent_class=latent_class)
        return worth.join(ranks).rename_axis(columns=worth.columns.name)

    def ranks(
        self, at: At = None, *, of: Of = "population", latent_class: int | None = None
    ) -> pd.DataFrame:
        """The objects by mean log-worth, with rank intervals and the chance of being best.

        Examples
        --------
        >>> fit.ranks().columns.tolist()
        ['rank', 'mean_rank', 'rank_lower', 'rank_upper', 'p_best']
        """
        log_worth = self.log_worth_values(at, of=of, latent_class=latent_class)
        caveat = self._caveat(of if latent_class is None else "population")
        return rank_table(log_worth, self.objects).rename_axis(columns=caveat)

    def rank_probabilities(self, at: At = None, *, top: int = 50) -> pd.DataFrame:
        """The chance of each of the `top` ranks, for the `top` objects.

        Examples
        --------
        >>> fit.rank_probabilities().shape
        (5, 5)
        """
        return rank_chances(self.log_worth_values(at), self.objects, top)

    def coefficients(self, reference: object = None, convention: str | None = None) -> pd.DataFrame:
        table = super().coefficients(reference, convention)
        if not (own := self.term_scalars):
            return table
        added = summarise_draws(np.transpose([*own.values()]), pd.Index([*own], name="coefficient"))
        return pd.concat([table, added]).rename_axis(columns=table.columns.name)

    @property
    def term_scalars(self) -> dict[str, np.ndarray]:
        """The draws of the single numbers in the user's terms."""
        return {name: np.ravel(draws) for name, draws in self.term_draws.items() if draws.ndim == 2}

    def log_priors(self) -> dict[str, np.ndarray]:
        """Each prior's log density at the points, of those that may be power-scaled."""
        return self.model.priors.log_density(self.points) | self.term_log_priors

    @cached_property
    def added(self) -> dict[str, xr.Dataset]:
        """Groups that a loaded or unpickled fit brings to `idata`."""
        return {}

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws as an ArviZ DataTree. `extend` adds the costlier groups.

        Examples
        --------
        >>> fit.idata["posterior"]["worth"].dims
        ('chain', 'draw', 'object')
        """
        import xarray as xr

        from bayes_bt.results.arviz_groups import standard_groups

        return xr.DataTree.from_dict(standard_groups(self) | self.added)

    @property
    def convergence(self) -> Convergence:
        """R-hat, effective sample sizes and divergences, or an approximation's check of itself.

        Examples
        --------
        >>> fit.convergence.problems
        []
        """
        if self.is_approximate:
            count, error = len(self.points), self.settings["error"]
            return Convergence(np.nan, count, count, 0, 0, count, approximation_error=error)
        return Convergence(**self.settings["convergence"])

    @property
    def refit_settings(self) -> dict[str, Any]:
        """As many draws as this fit has, and by PyMC's sampler if they were."""
        chains = self.settings["chains"] if self.is_approximate else len(self.parameters)
        sampler = "pymc" if self.settings.get("sampler") == "pymc" else "auto"
        return {"sampler": sampler, "chains": chains, "draws": len(self.points) // chains}

    def extend(self, *groups: str, unit: str | None = None, seed: int | None = None) -> xr.DataTree:
        """Add groups to `idata`, and return it.

        They are "prior", "prior_predictive", "posterior_predictive", "judge_effects", "imputed"
        and "log_likelihood", which is by "comparison", by "judge" or by a column, as `unit` says.

        Examples
        --------
        >>> fit.extend("prior")["prior"]["worth"].dims
        ('chain', 'draw', 'object')
        """
        from bayes_bt.results.arviz_groups import requested_group

        for name in groups:
            self.idata[name] = requested_group(self, name, unit, seed)
        return self.idata

    def summary(self) -> pd.DataFrame:
        """`coefficients()`, with each one's bulk and tail effective sample size and R-hat.

        An approximate fit's draws are independent, so they have no R-hat.

        Examples
        --------
        >>> fit.summary().columns.tolist()
        ['estimate', 'sd', 'lower', 'upper', 'ess_bulk', 'ess_tail', 'r_hat']
        """
        if self.is_approximate:
            count = float(len(self.points))
            return self.coefficients().assign(ess_bulk=count, ess_tail=count, r_hat=np.nan)
        values = coefficient_table(self.model, self.scales)[1](self.points)
        values = np.column_stack([values, *self.term_scalars.values()])
        rhat, bulk, tail = mixing(values.T.reshape(-1, *self.parameters.shape[:2]))
        return self.coefficients().assign(ess_bulk=bulk, ess_tail=tail, r_hat=rhat)

    def diagnose(self) -> Diagnosis:
        """Check convergence, influence, the priors and the fit, and say what to do about each.

        Examples
        --------
        >>> "Convergence" in str(fit.diagnose())
        True
        """
        return self._diagnosis

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return diagnose(self)

    def predict(
        self, new: Source | Records | None = None, *, of: Of = "population", seed: int | None = None
    ) -> pd.DataFrame:
        """The chances that an answer favours the first object, is a tie or favours the second.

        `new` has the object columns (`first` and `second`, or as in the fitted data) and the
        model's covariates; by default it is the fitted data. A known judge or group has its own
        effects. A new one, or none, has the population's rates, or with of="typical" no effects.

        Examples
        --------
        >>> scenes.predict(pd.DataFrame({"left": ["vivid"], "right": ["faded"]})).columns.tolist()
        ['first', 'second', 'known_scene', 'p_first', 'lower', 'upper', 'p_tie', 'p_second']
        """
        return prediction.predict(self, new, of, seed)

    def impute(self, *, seed: int | None = None) -> pd.DataFrame:
        """Draws of the answers that were skipped, in the user's coding.

        There is a row for each draw and a column for each skip, labelled by judge and pair. They
        are also kept in `idata["imputed"]`.

        Examples
        --------
        >>> list(skipped.fit(seed=1, progress=False).impute().columns.names)
        ['judge', 'first', 'second']
        """
        answers = self.extend("imputed", seed=seed)["imputed"]["answer"]
        values, scale = np.asarray(answers).reshape(len(self.points), -1), self.model.data.scale
        if isinstance(scale, Categories):
            values = scale.answers(scale.shares)[values]
        labels = {n: answers[n].values for n in ("judge", "first", "second") if n in answers.coords}
        columns = pd.MultiIndex.from_frame(pd.DataFrame(labels))
        return pd.DataFrame(values, columns=columns, dtype=values.dtype).rename_axis("draw")

    def predictive_check(self, by: str | None = None, *, seed: int | None = None) -> pd.DataFrame:
        """Answers as observed and as replicated, with an interval and a p-value for each row.

        Overall and by "judge", a row is the share of one kind of answer. By "pair" it is the mean
        answer, from 0 to 1 in favour of `first`. By a column it is each object's mean answer within
        each level, or within each quarter of a quantity with over ten values. With "skips" the
        rows count the judges with no skip and with all, and the objects skipped whole.

        Examples
        --------
        >>> fit.predictive_check(by="pair").columns.tolist()
        ['observed', 'expected', 'lower', 'upper', 'p_value', 'answers']
        """
        return breakdowns.predictive_check(self, by, seed)

    def reliability(self) -> pd.DataFrame:
        """The expected squared correlation of the estimated and the true log-worths.

        Report the first row. The second is the examiners' separation reliability, which adaptive
        pairing inflates.

        Examples
        --------
        >>> fit.reliability().columns.tolist()
        ['estimate', 'lower', 'upper', 'meaning']
        """
        return reliability(self)

    def term_evidence(self) -> pd.DataFrame:
        """A Wald test that all the `coefficients` of a term are zero, for each (formula, term).

        `size` is the root mean square of what the term adds, as to the log-worths, and `evidence`
        puts `p_value` in words. The default priors are taken out, so it is close to `lr_test`'s.

        Examples
        --------
        >>> fit.term_evidence()["coefficients"].to_dict()
        {('worth', 'sex'): 4, ('worth', 'cab'): 4}
        """
        return term_evidence(self.model, self.points)

    def prior_shares(self) -> pd.DataFrame:
        """How much of each coefficient's posterior is still prior: the ratio of their variances.

        Examples
        --------
        >>> print(fit.prior_shares().loc["log_worth[joy]", "prior_share"] < 0.1)
        True
        """
        return predictive.prior_shares(self)

    def judge_fit(self) -> pd.DataFrame:
        """How each judge's answers fit. `flag` is a reason in words, or empty.

        Examples
        --------
        >>> flagged = fit.judge_fit().query("flag != ''")
        """
        return self._judge_fit.copy()

    @cached_property
    def _judge_fit(self) -> pd.DataFrame:
        return judge_fit(self)

    def object_fit(self) -> pd.DataFrame:
        """How the answers about each object fit. `flag` is a reason in words, or empty.

        Examples
        --------
        >>> flagged = fit.object_fit().query("flag != ''")
        """
        return object_fit(self)

    def without_flagged(self, **settings: Any) -> pd.DataFrame:
        """The ranking with and without the flagged judges, by a refit with `model.fit`'s settings.

        Judges who disagree but are consistent stay in.

        Examples
        --------
        >>> len(fit.without_flagged(progress=False))
        5
        """
        return without_flagged(self, settings)

    def judge_worths(self, judges: list[object] | None = None) -> pd.DataFrame:
        """Each judge's own worths, for the objects that the judge saw.

        Examples
        --------
        >>> len(fit.judge_worths(["s001", "s002"]))
        10
        """
        return judge_worths(self, judges)

    def group_worths(self, column: str | None = None) -> pd.DataFrame:
        """Each object's worth and rank within each level of a column in `groups`.

        They describe the population of judges there. For an object that a level never met, the
        interval holds all that the groups differ by.

        Examples
        --------
        >>> list(scenes.group_worths("scene").index.names)
        ['scene', 'object']
        """
        return group_worths(self, column)

    def judge_spread(self) -> pd.DataFrame:
        """The standard deviation between judges of each of their effects.

        Examples
        --------
        >>> fit.judge_spread().index.tolist()
        ['taste']
        """
        own = [effect.name for effect in self.model.design.judge_effects]
        if not own:
            raise SpecError("The model has no judge effects; fit with judges=JudgeEffects().")
        positions = [self.model.priors.scales[f"{name}_scale"].positions[0] for name in own]
        return self.summarise(self.points[:, positions], pd.Index(own, name="effect"))

    def loo(
        self,
        unit: str | None = None,
        *,
        refit: bool = True,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> ELPDData:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling.

        Parameters
        ----------
        unit
            "comparison" (the default) predicts another answer from the same judge. "judge"
            predicts all the answers of a new one, whose effects are integrated out. A column's
            name predicts all the answers of a new level, with any judges who lie inside it.
        refit
            Whether a bad Pareto k is mended. First the judges' tastes are integrated out, which
            is mostly enough. Observations that still have one are scored by refits: one each, or
            in ten folds if there are more (twenty for a column). Their k then reads 0, if the
            refit converged.
        executor, progress
            Where to run the refits, and whether to say how far they have come.

        Examples
        --------
        >>> scenes.loo(refit=False).n_data_points
        1280
        """
        from bayes_bt.comparison.cross_validation import loo

        return loo(self, unit, refit, executor, progress)

    def kfold(
        self,
        folds: int = 10,
        unit: str | None = None,
        *,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> ELPDData:
        """Cross-validation by refits alone. A judge or a level, as `unit` says, stays together.

        Examples
        --------
        >>> skipped.fit(seed=1, progress=False).kfold(2, "judge", progress=False).n_data_points
        239
        """
        from bayes_bt.comparison.cross_validation import kfold

        return kfold(self, folds, unit, executor, progress)

    def save(self, path: str | os.PathLike[str], *, columns: Iterable[str] | str = ()) -> None:
        """Write the data, the model and `idata` to one netCDF file, whole or not at all.

        Only the columns that the model uses are saved, and those in `columns`, which may be "all".

        Examples
        --------
        >>> fit.save("emotions.nc")
        """
        from bayes_bt.saving import storage

        storage.write(path, self, self._stored_groups(), columns)

    def describe(self, of: Of = "population") -> list[str]:
        """The model and the sampling in words."""
        lines = [*self.model.describe(), str(self.convergence), *self.convergence.problems]
        slope = self.model.design.effects.get("slope")
        if slope is not None and slope.fixed is None:
            shares = self.prior_shares()["prior_share"].filter(regex=r"^slope\[")
            named = [f"{name} {share:.0%}" for name, share in shares.iloc[:12].items()]
            lines.append(f"Share of the posterior that is still prior: {', '.join(named)}.")
        return lines + self.whose_worths(of)

    def headline(self, at: At = None, *, of: Of = "population") -> pd.DataFrame:
        """The main columns of `worth()`, best first.

        Examples
        --------
        >>> scenes.headline().columns.tolist()
        ['worth', 'lower', 'upper', 'rank', 'rank_lower', 'rank_upper', 'p_best']
        """
        columns = ["worth", "lower", "upper", "rank", "rank_lower", "rank_upper", "p_best"]
        return self.worth(at, of=of).sort_values("rank")[columns].round({"p_best": 3})

    def __repr__(self) -> str:
        table = self.headline().to_string(max_rows=20, float_format=figure)
        return "\n".join([*self.describe(), *self.model.doubts, table])

    def _repr_html_(self) -> str:
        table = self.headline().to_html(max_rows=20, float_format=figure)
        lines = [*self.describe(), *self.model.doubts]
        return f"<p>{'<br>'.join(map(escape, lines))}</p>{table}"

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        return state | {"added": self._stored_groups()} if state.pop("idata", None) else state

    def _stored_groups(self) -> dict[str, xr.Dataset]:
        """The groups of `idata`, less those that are only another view of the data."""
        return {
            name.strip("/"): group
            for name, group in self.idata.to_dict().items()
            if name not in ("/", "/constant_data") and "deferred" not in group.attrs
        }
