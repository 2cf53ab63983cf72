"""A methods paragraph that could go into a paper, and the works that it cites."""

import re
from collections.abc import Iterator

from bayes_bt.components.skips import MNAR, CompleteCases
from bayes_bt.data.records import plural
from bayes_bt.data.scales import Categories
from bayes_bt.families import Beta, Cumulative
from bayes_bt.fit import Fit
from bayes_bt.model import Model
from bayes_bt.report.words import CLEAR, joined, quoted

# By the citation as the paragraph has it.
_WORKS = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., Andreani, V., Carroll, C., Dong, L., Fonnesbeck, "
    "C. J., Kochurov, M., Kumar, R., Lao, J., Luhmann, C. C., Martin, O. A., Osthege, M., Vieira, "
    "R., Wiecki, T., & Zinkov, R. (2023). PyMC: A modern, and comprehensive probabilistic "
    "programming framework in Python. PeerJ Computer Science, 9, e1516.",
    "Agresti, 1992": "Agresti, A. (1992). Analysis of ordinal paired comparison data. Applied "
    "Statistics, 41(2), 287-297.",
    "Bradley & Terry, 1952": "Bradley, R. A., & Terry, M. E. (1952). Rank analysis of incomplete "
    "block designs: I. The method of paired comparisons. Biometrika, 39(3/4), 324-345.",
    "Davidson, 1970": "Davidson, R. R. (1970). On extending the Bradley-Terry model to accommodate "
    "ties in paired comparison experiments. Journal of the American Statistical Association, "
    "65(329), 317-328.",
    "Dittrich et al., 2012": "Dittrich, R., Francis, B., Hatzinger, R., & Katzenbeisser, W. "
    "(2012). Missing observations in paired comparison data. Statistical Modelling, 12(2), "
    "117-143.",
    "Grand & Dittrich, 2015": "Grand, A., & Dittrich, R. (2015). Modelling assumed metric paired "
    "comparison data: Application to learning related emotions. Austrian Journal of Statistics, "
    "44(1), 3-15.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: "
    "Adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15, 1593-1623.",
    "Minka, 2001": "Minka, T. P. (2001). Expectation propagation for approximate Bayesian "
    "inference. In Proceedings of the Seventeenth Conference on Uncertainty in Artificial "
    "Intelligence (pp. 362-369). Morgan Kaufmann.",
    "Rao & Kupper, 1967": "Rao, P. V., & Kupper, L. L. (1967). Ties in paired-comparison "
    "experiments: A generalization of the Bradley-Terry model. Journal of the American "
    "Statistical Association, 62(317), 194-204.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16(2), 667-718.",
}


def methods_paragraph(fit: Fit) -> str:
    """The data, the model and the computation, in the past tense."""
    model = fit.model
    parts = [_answers(model), _worths(model), _judges(model), _skips(model), _computation(fit)]
    return " ".join(sentence for part in parts for sentence in part)


def references(paragraph: str) -> list[str]:
    """The works that the paragraph cites, in alphabetical order."""
    return [work for citation, work in _WORKS.items() if citation in paragraph]


def study_size(model: Model) -> str:
    """The comparisons, objects and judges that the model scores."""
    data = model.data
    judges = f" by {plural(len(data.judges), 'judge')}" if len(data.judges) else ""
    answers = plural(data.count[data.answered].sum(), "paired comparison")
    return f"{answers} of {len(data.objects):,} objects{judges}"


def columns_of(model: Model, effect: str) -> list[str]:
    """The covariates in an effect's formula."""
    terms = model.design.effects[effect].terms if effect in model.design.effects else None
    return [*terms.columns.values()] if terms else []


def _named(names: list[str]) -> str:
    return joined(quoted(names), 12)


def _answers(model: Model) -> Iterator[str]:
    data, family = model.data, model.family
    yield (
        f"We analysed {study_size(model)} with a Bayesian Bradley-Terry model (Bradley & Terry, "
        "1952), which gives each object a worth."
    )
    for note in model.source.notes:
        if lost := re.fullmatch(r"Left out \(.*\): (.*)\.", note):
            yield f"We had left out {joined(lost[1].split(', '))} beforehand."
    if isinstance(family, Beta):
        yield (
            "Each answer was rescaled to lie between 0 and 1 and modelled by beta regression "
            "(Grand & Dittrich, 2015)."
        )
        shares = data.share[data.answered]
        own = {
            "at the ends": family.ends == "mass" and (abs(shares - 0.5) == 0.5).any(),
            "at the centre": family.centre == "mass" and (shares == 0.5).any(),
        }
        if where := joined(place for place, has in own.items() if has):
            yield f"Answers {where} of the scale had probabilities of their own."
        if family.ends == "squeeze":
            yield "All answers were first moved slightly toward the centre, away from the ends."
        if family.centre == "unlinked":
            yield "Answers at the centre did not inform the worths."
        if names := columns_of(model, "log_precision"):
            yield f"The precision of the answers depended on {_named(names)}."
    elif isinstance(data.scale, Categories) and (levels := len(data.scale.levels)) > 2:
        cumulative = isinstance(family, Cumulative)
        if levels == 3:
            source = (
                "a threshold (Rao & Kupper, 1967)"
                if cumulative
                else "a parameter of their own (Davidson, 1970)"
            )
            yield f"Ties were modelled with {source}."
        else:
            kind = "cumulative" if cumulative else "adjacent-category"
            yield f"The {levels} answer categories followed the {kind} logit model (Agresti, 1992)."
    if data.discount is not None:
        yield (
            "The pairs were derived from each judge's values for single objects, and were "
            "weighted down because they overlap."
        )


def _worths(model: Model) -> Iterator[str]:
    if traits := model.design.effects["worth"].level_terms:
        rest = ", plus a departure for each object" if model.options["residual"] else ""
        traits_named = _named([*traits.columns.values()])
        yield f"The log-worths were a function of the objects' {traits_named}{rest}."
    if names := columns_of(model, "worth"):
        yield (
            f"The worths could vary with {_named(names)}; the overall ranking averages over the "
            "values in the sample."
        )
    if "position" in model.design.effects:
        varying = (
            f", which depended on {_named(by)}" if (by := columns_of(model, "position")) else ""
        )
        yield f"The model included an advantage for the first object of a pair{varying}."
    if groups := [str(effect.column) for effect in model.design.group_effects]:
        yield f"Each level of {_named(groups)} shifted the log-worths by normal random effects."
    if own := model.user_terms.names:
        yield f"We added {plural(len(own), 'term')} of our own, which the worths leave out."


def _judges(model: Model) -> Iterator[str]:
    judges, classes = model.judges, model.design.n_classes
    if judges:
        own = {
            "liking for each object": judges.taste,
            "use of the scale": judges.scale_use,
            "tendency to skip": judges.skipping and model.skipping is not None,
        }
        effects = joined(name for name, has in own.items() if has)
        yield (
            f"Normal random effects described each judge's {effects}, and the reported worths "
            "describe the population of judges."
        )
    if classes > 1:
        by = columns_of(model, "membership")
        membership = f", and membership depended on {_named(by)}" if by else ""
        yield f"The judges formed {classes} latent classes, each with its own worths{membership}."
    if model.options["dependence"]:
        yield (
            "A judge's answers to pairs that share an object could depend on each other (Dittrich "
            "et al., 2012), so the worths are conditional on the judge's other answers."
        )
    elif not judges and classes == 1 and model.data.discount is None:
        yield "Given the model's terms, the answers were treated as independent."


def _skips(model: Model) -> Iterator[str]:
    source, missing = model.source, model.options["missing"]
    if not (count := source.count[~source.answered].sum()):
        return
    skips = f"Skipped comparisons ({int(count):,} of {int(source.count.sum()):,})"
    if missing is None:
        yield f"{skips} were left out, which assumes that they are missing at random."
    elif isinstance(missing, CompleteCases):
        lost = plural(len(source.judges) - len(model.data.judges), "judge")
        yield f"{skips} led us to leave out {lost} with incomplete answers."
    elif isinstance(missing, MNAR):
        strength = "estimated" if missing.slopes is None else "fixed in advance"
        yield (
            f"{skips} were modelled as missing not at random (Dittrich et al., 2012): skipping "
            f"could depend on the unseen answer, to a degree that was {strength}."
        )
    else:
        yield f"{skips} were modelled as unrelated to the unseen answer (Dittrich et al., 2012)."


def _computation(fit: Fit) -> Iterator[str]:
    settings, found = fit.settings, fit.convergence
    software = f"bayes-bt {settings['versions']['bayes-bt']}"
    own = len(fit.model.options["priors"])
    but = f", except for {own} that we set" if own else ""
    yield f"We used {software} with its default priors{but}."
    if fit.is_approximate:
        yield (
            "The judges' effects were integrated out by expectation propagation (Minka, 2001), and "
            f"{len(fit.points):,} independent draws were made from an approximation to the "
            f"posterior. Its estimated error was {found.approximation_error:.2f} posterior "
            f"standard deviations{'' if found.ok else ', which is too large'}."
        )
    else:
        chains, draws = fit.parameters.shape[:2]
        size = f"{plural(chains, 'chain')} of {draws:,} draws"
        if settings.get("sampler") == "external":
            yield (
                f"The model was exported to PyMC (Abril-Pla et al., 2023), and {size} were made "
                "with a sampler of our choice."
            )
        else:
            through = (
                "PyMC (Abril-Pla et al., 2023)" if settings.get("sampler") == "pymc" else "nutpie"
            )
            thinned = f", keeping one draw in {settings['thin']}" if settings["thin"] > 1 else ""
            yield (
                f"The No-U-Turn sampler (Hoffman & Gelman, 2014), run through {through}, gave "
                f"{size} after {settings['tune']:,} tuning steps{thinned}."
            )
        yield (
            f"The largest R-hat was {found.rhat:.3f} and the smallest effective sample size "
            f"{min(found.ess_bulk, found.ess_tail):,.0f} (Vehtari et al., 2021), with "
            f"{plural(found.divergences, 'divergent transition')}"
            f"{'' if found.ok else '; the sampling did not pass its checks of convergence'}."
        )
    yield (
        "We report posterior means with 95% equal-tailed credible intervals, and call a difference "
        f"clear if the posterior probability of its direction is at least {CLEAR:.1%}."
    )
