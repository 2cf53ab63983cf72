"""A model and draws of its parameters, read as what a forecast needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_bt.components.groups import group_levels, levels_of
from bayes_bt.components.repeats import Repeats
from bayes_bt.components.skips import MNAR, CompleteCases
from bayes_bt.design.effects import Effect
from bayes_bt.distributions import Prior
from bayes_bt.errors import SpecError
from bayes_bt.families.beta import Beta
from bayes_bt.model import Model
from bayes_bt.planning.forecast import Panel, Setting, Size, Truths
from bayes_bt.planning.forecast_answers import Precision, answer_precision, pooling
from bayes_bt.planning.information import family_channels
from bayes_bt.results.quantities import covariate_values

MAX_OBJECTS, MAX_COEFFICIENTS = 300, 600
_KINDS = 1000
_AT_ONCE = 25

type Covariate = Mapping[str, Sequence[object]]


@dataclass(frozen=True)
class Pilot:
    """A model with points (draws, size), which may leave out the judges' effects.

    `skip_rate` is the share of pairs that are skipped, beyond those in the model's data.
    """

    model: Model
    points: np.ndarray
    skip_rate: float = 0

    def __post_init__(self) -> None:
        _refuse_unplannable(self.model)

    @property
    def pairs(self) -> int:
        """How many pairs a judge was shown, on average; 1 if no judges are named."""
        data = self.model.data
        return max(round(data.count.sum() / len(data.judges)), 1) if len(data.judges) else 1

    @property
    def groups(self) -> dict[str, int]:
        """The number of levels of each column of groups."""
        return {str(e.column): len(levels_of(e)) for e in self.model.design.group_effects}

    def attainable(self, size: Size) -> Size:
        """The design, less any groups that hold judges, as classrooms do, and would be empty."""
        data, counts = self.model.data, []
        for column, count in zip(self.groups, size.groups, strict=True):
            level = group_levels(data, column)[0]
            holds_judges = (level == level[data.first_rows][data.judge]).all()
            counts.append(min(count, size.judges) if holds_judges else count)
        return size._replace(groups=tuple(counts))

    @cached_property
    def setting(self) -> Setting:
        """The objects, and the judges with their covariates and their skips."""
        data, worth = self.model.data, self.model.design.effects["worth"]
        assert worth.terms is not None
        size, traits = len(data.objects), worth.level_terms
        loadings = np.eye(size) if traits is None else traits.matrix[traits.index]

        def answered_by(key: np.ndarray, copies: int = 1) -> np.ndarray:
            given, shown = (np.tile(n, copies) for n in (data.count * data.answered, data.count))
            return np.bincount(key, given) / np.maximum(np.bincount(key, shown), 1)

        overall = data.count @ data.answered / data.count.sum()
        return Setting(
            traits=loadings - loadings.mean(0),
            has_residuals="residual" in self.model.design.effects,
            terms=worth.terms.matrix[worth.terms.index[self._kinds]],
            answering=(1 - self.skip_rate) * answered_by(data.judge)[data.judge[self._kinds]],
            object_answering=answered_by(np.r_[data.first, data.second], 2) / overall,
        )

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(draws, coefficients): those of the log-worths."""
        return self.points[:, self._positions]

    def truths(self, coefficients: np.ndarray, step: int) -> list[Truths]:
        """The draws with these coefficients, so many at a time."""
        design, count = self.model.design, len(self.points)
        taste, groups = self._variance("taste"), self._group_variances
        factor, looseness = self.pooling(coefficients)
        reach = abs(self._eta(coefficients)).max(1) * 1.25 + 1e-6
        parts = [
            answer_precision(
                self.model.density,
                {name: value[at] for name, value in self._channels.items()},
                self._blur[at],
                reach[at],
            ).logs
            for at in _slices(count, _AT_ONCE)
        ]
        logs, prior = np.vstack(parts), np.zeros((count, len(design.shared_positions)))
        for block in self.model.priors.shared_blocks:
            if block.effect in ("worth", "residual"):
                learned = block.prior.scale
                variance = self._variance(block.name) if learned else _variance(block.prior)
                prior[:, block.positions] = 1 / np.maximum(variance, 1e-8).reshape(-1, 1)
        return [
            Truths(
                coefficients[at],
                prior[at][:, self._positions],
                self._position[at],
                taste[at],
                groups[at],
                Precision(reach[at], logs[at]),
                factor[at],
                looseness[at],
            )
            for at in _slices(count, step)
        ]

    def pooling(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The population's factor and its looseness, where pairs are chosen at random."""
        return pooling(self.model.density, self._channels, self._blur, self._eta(coefficients))

    def contrast(self, between: Sequence[object] | None, covariate: Covariate | None) -> np.ndarray:
        """What the coefficients are multiplied by to give the difference that is to be found."""
        rows = self.setting.log_worths(self.setting.terms.mean(0))
        if between is None:
            middle = len(rows) // 2
            chosen = np.argsort(rows @ self.coefficients.mean(0))[[middle, middle - 1]]
        else:
            names: list[object]
            names = list(between) if pd.api.types.is_list_like(between) else [between]
            chosen = self.model.data.locate(names, "between") if names else np.array([])
            if len({*chosen}) != len(chosen) or len(chosen) not in ((1, 2) if covariate else (2,)):
                raise SpecError(
                    f"between={between!r} is not valid; name two different objects, or with a "
                    "covariate one or two."
                )
        if covariate is not None:
            one, other = map(self.setting.log_worths, self._terms_at(covariate))
            rows = one - other
        contrast = np.array([1, -1])[: len(chosen)] @ rows[chosen]
        if abs(contrast).max() < 1e-9:
            raise SpecError(
                "The model gives this difference no room to vary. Name objects that its formulas "
                "tell apart, and two different values of a covariate in the worth formula."
            )
        return np.asarray(contrast)

    def refuse_unmeasured_tastes(self, pairs: int) -> None:
        """Refuse so many pairs each that tastes would matter, if the pilot could not show them."""
        model, data = self.model, self.model.data
        if model.judges is not None or model.options["judges"] is None:
            return
        repeats = 1 + 2 * (pairs - 1) / (len(data.objects) + 1)
        if repeats > Repeats(data).limit and (pairs > self.pairs or len(data.judges) < 2):
            raise SpecError(
                f"With {pairs:,} pairs each the judges' tastes would matter, and the pilot's model "
                "has none. Fit it with judges=JudgeEffects(), or with judges=None to take all "
                "judges as alike, or plan from stated assumptions."
            )

    def _terms_at(self, covariate: Covariate) -> list[np.ndarray]:
        given = list(covariate.items()) if isinstance(covariate, Mapping) else []
        if len(given) != 1 or np.array(given[0][1], dtype=object).shape != (2,):
            raise SpecError(
                f"covariate={covariate!r} is not valid; give one covariate and two of its values, "
                "as in {'sex': ['female', 'male']}."
            )
        (name, values), terms = given[0], self.model.design.effects["worth"].terms
        assert terms is not None
        return [terms.average(covariate_values(self.model, {name: value})) for value in values]

    def _variance(self, block: str) -> np.ndarray:
        scale = self.model.priors.scales.get(f"{block}_scale")
        return self.points[:, scale.positions[0]] ** 2 if scale else np.zeros(len(self.points))

    def _eta(self, coefficients: np.ndarray) -> np.ndarray:
        return self._some_pairs.eta(coefficients, self._position)

    @cached_property
    def _some_pairs(self) -> Panel:
        pairs = min(len(self.model.data.objects) * (len(self.model.data.objects) - 1) // 2, 45)
        return Panel(self.setting, 24, pairs, np.random.default_rng(0))

    @cached_property
    def _kinds(self) -> np.ndarray:
        """Rows that stand for equal shares of the judges, with like judges next to each other."""
        data, terms = self.model.data, self.model.design.effects["worth"].terms
        assert terms is not None
        answered = np.bincount(data.judge, data.answered * data.judge_weight)[data.judge]
        order = np.lexsort([answered, *terms.matrix[terms.index].T[::-1]])
        return order[
            np.searchsorted(data.judge_weight[order].cumsum(), (np.arange(_KINDS) + 0.5) / _KINDS)
        ]

    @cached_property
    def _positions(self) -> np.ndarray:
        design = self.model.design
        names = [name for name in ("worth", "residual") if name in design.effects]
        return np.concatenate([design.positions(name).ravel() for name in names])

    @cached_property
    def _position(self) -> np.ndarray:
        design = self.model.design
        if (effect := design.effects.get("position")) is None or effect.terms is None:
            return np.zeros((len(self.points), _KINDS))
        terms = effect.terms.matrix[effect.terms.index[self._kinds]]
        return np.asarray(self.points[:, design.slices["position"]] @ terms.T)

    @cached_property
    def _channels(self) -> dict[str, np.ndarray]:
        return family_channels(self.model, self.points) if self.model.density.effects else {}

    @cached_property
    def _group_variances(self) -> np.ndarray:
        variances = [self._variance(effect.name) for effect in self.model.design.group_effects]
        return np.reshape(variances, (len(variances), len(self.points))).T

    @cached_property
    def _blur(self) -> np.ndarray:
        return 2 * (self._variance("taste") + self._group_variances.sum(1))


def refuse_too_large(objects: int, coefficients: int) -> None:
    """Refuse what would take too long."""
    if objects > MAX_OBJECTS or coefficients > MAX_COEFFICIENTS:
        raise SpecError(
            f"A plan takes at most {MAX_OBJECTS} objects and {MAX_COEFFICIENTS} coefficients of "
            f"worth, not {objects:,} and {coefficients:,}. Plan for fewer from stated assumptions: "
            "the widths follow the number of answers for each object."
        )


def _variance(prior: Prior) -> np.ndarray:
    """That of a normal prior with the same quartiles, since a heavy tail may have none."""
    return np.square(np.diff(prior.frozen().ppf([0.25, 0.75])) / 1.349)


def _slices(count: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, count, step)]


def _refuse_unplannable(model: Model) -> None:
    options, design, family = model.options, model.design, model.family
    worth = design.effects["worth"]
    refuse_too_large(len(model.data.objects), worth.size)
    has_formulas = worth.shape[1] > 1 or worth.level_terms is not None
    as_published = isinstance(family, Beta) and (
        family.ends == "squeeze" or family.centre == "unlinked"
    )
    obstacles = {
        ("latent classes", "without them, so that tastes stand in"): options["classes"],
        ("dependence", "without it, so that tastes stand in"): options["dependence"],
        ("terms of your own", "without them"): options["terms"],
        ("scale use", "with judges=JudgeEffects()"): model.judges and model.judges.scale_use,
        ("skips that depend on the answer, or complete cases", "with missing=MCAR()"): isinstance(
            options["missing"], MNAR | CompleteCases
        ),
        ("squeezed ends or an unlinked centre", "with family=Beta()"): as_published,
        ("groups beside covariates", "with only one of the two"): design.group_effects
        and has_formulas,
        ("a prior on a single log-worth", "without it"): any(
            name.startswith("log_worth") for name in model.priors.named
        ),
        ("a covariate that varies within a judge", "without it"): "taste" in design.effects
        and _varies_within_judges(model, worth),
    }
    for (what, remedy), present in obstacles.items():
        if present:
            raise SpecError(f"A plan cannot allow for {what}. Fit the pilot {remedy}.")
    if model.data.discount is not None:
        raise SpecError(
            "The pilot's pairs were derived from single values, so no judge was asked a pair. "
            "Plan from stated assumptions."
        )


def _varies_within_judges(model: Model, worth: Effect) -> bool:
    assert worth.terms is not None
    data, index = model.data, worth.terms.index
    return bool((index != index[data.first_rows][data.judge]).any())
