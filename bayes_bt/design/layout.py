"""Effects laid out in one parameter vector, and bound to rows of data."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect, Loadings
from bayes_bt.design.terms import combine
from bayes_bt.errors import SpecError

MAX_ENTRIES = 200_000_000


class Design:
    """Every channel as a sparse matrix on the parameter vector.

    The groups' effects are put late and the judges' last, so that a design or draws which leave
    them out keep every position.

    With latent classes the data's rows repeat once for each class: row `c * len(data) + r` is
    data row r as answered by a member of class c.

    Parameters
    ----------
    omitted
        For an effect's name, the data rows to which it adds nothing.
    at
        If given, every row has these covariates, and the judges' average of any others.
    """

    def __init__(
        self,
        effects: Sequence[Effect],
        data: Records,
        omitted: Mapping[str, np.ndarray] | None = None,
        at: Mapping[str, object] | None = None,
    ) -> None:
        effects = sorted(effects, key=lambda effect: (effect.varies, effect.owners is not None))
        self.effects = {effect.name: effect for effect in effects}
        self.data = data
        self.n_classes = max(effect.classes for effect in effects)
        ends = np.cumsum([effect.size for effect in effects])
        self.size = int(ends[-1])
        self.slices = {
            e.name: slice(end - e.size, end) for e, end in zip(effects, ends, strict=True)
        }
        self.channels = list(dict.fromkeys(name for effect in effects for name in effect.feeds))
        self.multipliers = {c: e.multiplies for e in effects if e.multiplies for c in e.feeds}
        self.omitted, self.at = omitted or {}, at
        self._loadings: dict[tuple[str, str], Loadings] = {}
        self._terms: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def values(self, vector: np.ndarray, name: str) -> np.ndarray:
        """One effect's coefficients, shaped (..., classes, terms, levels)."""
        return vector[..., self.slices[name]].reshape(*vector.shape[:-1], *self.effects[name].shape)

    def positions(self, name: str) -> np.ndarray:
        """Where one effect's coefficients are in `vector`, shaped (classes, terms, levels)."""
        at = self.slices[name]
        return np.arange(at.start, at.stop).reshape(self.effects[name].shape)

    def blocks(self, name: str) -> dict[str, np.ndarray]:
        """An effect's positions by prior: `name` for its constant, else `<name>_effects`."""
        positions, terms = self.positions(name), self.effects[name].terms
        if terms is not None and terms.constant == "kept" and positions.shape[1] > 1:
            return {name: positions[:, :1], f"{name}_effects": positions[:, 1:]}
        return {name: positions}

    def by_effect(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each effect's coefficients, flat."""
        return {name: points[..., at] for name, at in self.slices.items()}

    @cached_property
    def origin(self) -> np.ndarray:
        """`vector` with the fixed values in place, and zero elsewhere."""
        origin = np.zeros(self.size)
        for name, effect in self.effects.items():
            if effect.fixed is not None:
                origin[self.slices[name]] = effect.fixed
        return origin

    @cached_property
    def free(self) -> np.ndarray:
        """The positions that a point estimate moves: no fixed or random value, no redundant one."""
        free = np.ones(self.size, dtype=bool)
        for name, effect in self.effects.items():
            if effect.fixed is not None or effect.random:
                free[self.slices[name]] = False
            elif effect.zero_sum:
                free[
                    self.positions(name).take(-1, axis=2 if effect.zero_sum == "levels" else 0)
                ] = 0
        return np.flatnonzero(free)

    @cached_property
    def not_random(self) -> np.ndarray:
        """The positions that remain once the random effects are integrated out."""
        effects = self.effects.items()
        return np.concatenate([self.positions(n).ravel() for n, e in effects if not e.random])

    @property
    def covariates(self) -> set[str]:
        """The columns of the data that formulas or groups read."""
        effects = self.effects.values()
        named = {name for e in effects if e.terms for name in e.terms.columns.values()}
        return named | {str(effect.column) for effect in self.group_effects}

    @property
    def reported_effects(self) -> list[Effect]:
        """The effects whose coefficients are estimated and listed."""
        return [e for e in self.effects.values() if e.fixed is None and not (e.random or e.by_user)]

    @property
    def judge_effects(self) -> list[Effect]:
        """The effects that belong to single judges."""
        return [effect for effect in self.effects.values() if effect.owners is not None]

    @property
    def shared_effects(self) -> list[Effect]:
        """The effects that all judges share."""
        return [effect for effect in self.effects.values() if effect.owners is None]

    @cached_property
    def shared_positions(self) -> np.ndarray:
        """Where those are in `vector`."""
        return np.concatenate([self.positions(e.name).ravel() for e in self.shared_effects])

    @property
    def group_effects(self) -> list[Effect]:
        """The effects of the columns in `groups`. They are among the shared ones."""
        return [effect for effect in self.effects.values() if effect.column is not None]

    @property
    def typical_effects(self) -> list[Effect]:
        """The effects that a typical judge has in a typical group. They start `vector`."""
        return [effect for effect in self.effects.values() if not effect.varies]

    def less_judge_effects(self, points: np.ndarray) -> np.ndarray:
        """Whole parameter vectors (..., size), with the judges' effects cut out."""
        return np.delete(points, np.s_[len(self.shared_positions) : self.size], -1).astype(float)

    @property
    def has_tastes_alone(self) -> bool:
        """Whether the judges have tastes, and no other effect."""
        return [effect.of_worth for effect in self.judge_effects] == [True]

    def in_every_class(self, rows: np.ndarray) -> np.ndarray:
        """These data rows, once for each class."""
        return (rows + len(self.data) * np.arange(self.n_classes)[:, None]).ravel()

    def relabelling(self, order: np.ndarray, size: int) -> np.ndarray:
        """Where to read a parameter vector so that class c takes `order[c]`'s place."""
        source = np.arange(size)
        for name, effect in self.effects.items():
            if effect.classes > 1:
                source[self.slices[name]] = self.positions(name)[order].ravel()
        return source

    def is_constant(self, channel: str) -> bool:
        """Whether the channel has one value for all rows, whatever the data."""
        return all(
            effect.terms is None and self._feed(effect, channel).choice is None
            for effect in self._feeding(channel)
        )

    def cells(
        self, channels: Iterable[str], rows: np.ndarray, *also: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Group rows that agree in these channels: each row's cell, and a row of each cell."""
        copy, row = np.divmod(rows, len(self.data))
        keys = list(also)
        for channel in channels:
            for effect in self._feeding(channel):
                if (index := self._feed(effect, channel).choice) is not None:
                    keys.append(index[row])
                if effect.terms is not None and effect.terms.columns:
                    keys.append(self._encoded(effect)[1][row])
                if effect.classes > 1:
                    keys.append(copy)
                if effect.name in self.omitted:
                    keys.append(self.omitted[effect.name][row])
        cell, examples = combine(keys, len(rows))
        return cell, rows[examples]

    def matrix(self, channel: str, rows: np.ndarray) -> sparse.csr_array:
        """The matrix that takes `vector` to the channel's value at these rows."""
        copy, row = np.divmod(rows, len(self.data))
        pieces = [self._piece(effect, channel, copy, row) for effect in self._feeding(channel)]
        return sum(pieces[1:], pieces[0])

    def _piece(
        self, effect: Effect, channel: str, copy: np.ndarray, row: np.ndarray
    ) -> sparse.csr_array:
        matrix, index = self._feed(effect, channel)
        loadings = matrix[np.zeros_like(row) if index is None else index[row]]
        _, n_terms, n_levels = effect.shape
        if loadings.nnz * n_terms > MAX_ENTRIES:
            raise SpecError(
                f"The {effect.name} formula makes {loadings.nnz * n_terms:,} design entries, and "
                f"the limit is {MAX_ENTRIES:,}. Use fewer terms, or round numeric covariates so "
                "that more rows are alike."
            )
        owner = np.repeat(np.arange(len(row)), np.diff(loadings.indptr))
        values = loadings.data[:, None]
        if effect.terms is not None:
            terms, term_index = self._encoded(effect)
            values = values * terms[term_index[row][owner]]
        if effect.name in self.omitted:
            values = values * ~self.omitted[effect.name][row][owner, None]
        start = self.slices[effect.name].start + copy[owner] % effect.classes * n_terms * n_levels
        positions = (start + loadings.indices)[:, None] + n_levels * np.arange(n_terms)
        entries = (values.ravel(), positions.ravel(), loadings.indptr * n_terms)
        return sparse.csr_array(entries, (len(row), self.size))

    def _feeding(self, channel: str) -> list[Effect]:
        return [effect for effect in self.effects.values() if channel in effect.feeds]

    def _feed(self, effect: Effect, channel: str) -> Loadings:
        if (effect.name, channel) not in self._loadings:
            self._loadings[effect.name, channel] = effect.feeds[channel](self.data)
        return self._loadings[effect.name, channel]

    def _encoded(self, effect: Effect) -> tuple[np.ndarray, np.ndarray]:
        if effect.name not in self._terms:
            assert effect.terms is not None
            self._terms[effect.name] = (
                effect.terms.encode(self.data.covariates)
                if self.at is None
                else (effect.terms.average(self.at)[None], np.zeros(len(self.data), dtype=int))
            )
        return self._terms[effect.name]
