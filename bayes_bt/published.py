"""Each paper's exact model in one call, and the supplement's layout of coefficients."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayes_bt.components.dependence import Dependence
from bayes_bt.components.skips import MCAR, MNAR, CompleteCases
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.errors import require_choice
from bayes_bt.families import Beta, Categorical
from bayes_bt.model import Model
from bayes_bt.results.base import Result

_MECHANISMS = {
    "ignored": None,
    "cc": CompleteCases(),
    "mcar_common": MCAR(by="common"),
    "mcar": MCAR(by="object"),
    "mnar": MNAR(form="prefmod"),
}


def bbtr(data: Comparisons, covariates: str = "~ 1", **changes: Any) -> Model:
    """Grand and Dittrich's beta Bradley-Terry regression.

    The marks are squeezed, ties are unlinked and answers are independent. The judge `covariates`
    enter the worths, the precision and, as the paper's main effects, the position term. Keywords
    replace arguments of the `Model`. `coefficients(convention="bbtr")` has the paper's signs.

    Examples
    --------
    >>> paper = bt.fit_ml(bt.published.bbtr(data, "~ sex + cab"))
    >>> paper.n_parameters
    18
    """
    terms = covariates.strip().removeprefix("~").strip()
    options: dict[str, Any] = {
        "family": Beta(precision=covariates, ends="squeeze", centre="unlinked"),
        "worth": covariates,
        "position": None if terms == "1" else f"~ {terms} - 1",
        "judges": None,
    }
    return Model(data, **options | changes)


def pattern(
    data: Comparisons, missing: str = "ignored", *, dependence: bool = False, **changes: Any
) -> Model:
    """The pattern models of Dittrich, Francis, Hatzinger and Katzenbeisser.

    `missing` is "ignored", "cc" (complete cases), "mcar_common" (their MCAR model 2), "mcar"
    (model 3) or "mnar", which is prefmod's form and depends on the order of the objects.

    Examples
    --------
    >>> bt.fit_ml(bt.published.pattern(skipped.data, "mcar")).n_parameters
    9
    """
    require_choice("missing", missing, _MECHANISMS)
    options: dict[str, Any] = {
        "family": Categorical(),
        "missing": _MECHANISMS[missing],
        "dependence": Dependence() if dependence else None,
        "judges": None,
    }
    return Model(data, **options | changes)


def pattern_table(results: Mapping[str, Result]) -> pd.DataFrame:
    """Fits or estimates side by side, in the signs, scale and order of the supplement's tables.

    Examples
    --------
    >>> estimate = bt.fit_ml(bt.published.pattern(skipped.data, "cc"))
    >>> bt.published.pattern_table({"complete cases": estimate}).index[:2].tolist()
    ['lambda[ST]', 'lambda[CM]']
    """
    tables = {
        name: result.coefficients(convention="prefmod")[["estimate", "sd"]].rename(
            columns={"sd": "s.e."}
        )
        for name, result in results.items()
    }
    table = pd.concat(tables, axis=1)
    order = {"lambda": 0, "theta": 2, "alpha": 3, "beta": 4}
    kinds = table.index.str.extract(r"^(\w+)", expand=False)
    return table.iloc[kinds.map(lambda kind: order.get(kind, 1)).argsort(kind="stable")]
