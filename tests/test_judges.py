from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.special import softmax

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, METRIC


def test_taste_effects_are_chosen_only_when_judges_repeat():
    frame = surveys.frame_of(BINARY)
    assert "own taste" in repr(bt.Model(surveys.long(frame, BINARY)))
    assert bt.Model(surveys.long(frame.assign(judge=frame.index), BINARY)).judges is None
    assert bt.Model(surveys.long(frame, BINARY), dependence=bt.Dependence()).judges is None


def test_only_the_objects_that_a_judge_saw_cost_parameters():
    frame = surveys.frame_of(BINARY, objects=10).groupby("judge").sample(6, random_state=0)
    seen = frame.melt("judge", ["first", "second"]).groupby("judge")["value"].nunique().sum()
    assert bt.Model(surveys.long(frame, BINARY)).design.effects["taste"].size == seen


@pytest.mark.parametrize("scale", [BINARY, METRIC], ids=["binary", "metric"])
def test_the_integrated_likelihood_matches_quadrature(scale):
    truth = {"log_worth": [0.5, 0, -0.5], "taste_scale": 1.2}
    truth |= {"log_precision": 1.5} if scale is METRIC else {}
    data = surveys.simulated(scale, truth, objects=3, judges=60)
    estimate = bt.fit_ml(bt.Model(data))
    values = estimate.coefficients()["estimate"]
    nodes, weights = np.polynomial.hermite_e.hermegauss(36)
    grid = np.indices([36] * 3).reshape(3, -1)
    worth = values.to_numpy()[:3, None] + values["taste_scale"] * nodes[grid]
    mean, y = special.expit(worth[data.first] - worth[data.second]), data.share[:, None]
    if scale is METRIC:
        phi, mean = np.exp(values["log_precision"]), mean.clip(1e-15, 1 - 1e-15)
        logs = stats.beta.logpdf(y, mean * phi, (1 - mean) * phi)
    else:
        logs = stats.bernoulli.logpmf(y, mean)
    by_judge = np.exp(logs.reshape(60, 3, -1).sum(1)) @ (weights / weights.sum())[grid].prod(0)
    assert estimate.log_likelihood == pytest.approx(np.log(by_judge).sum(), abs=0.1)


def test_a_joint_mode_is_refused(taste_fit):
    with pytest.raises(bt.SpecError, match="fit_ml"):
        taste_fit.model.replace(judges=bt.JudgeEffects(scale_use=True)).mode()


def test_intervals_widen_in_line_with_clustered_errors(taste_fit):
    independent = bt.fit_ml(taste_fit.model.replace(judges=None))
    default, naive, clustered = (
        result.worth()["log_sd"].mean()
        for result in (taste_fit, independent, independent.clustered())
    )
    assert default > 1.2 * naive
    assert default == pytest.approx(clustered, rel=0.25)
    spread = taste_fit.judge_spread().loc["taste"]
    assert abs(spread["estimate"] - 0.6) < 3 * spread["sd"]


def test_a_known_judge_is_predicted_from_their_own_taste(taste_fit):
    own = taste_fit.judge_worths()["log_worth"].unstack()
    keenest = (own["D"] - own["A"]).idxmax()
    new = pd.DataFrame({"first": "D", "second": "A", "judge": [keenest, "someone else"]})
    known, stranger = (row for _, row in taste_fit.predict(new).iterrows())
    assert (known["known_judge"], stranger["known_judge"]) == (True, False)
    assert known["p_first"] > stranger["p_first"] + 0.2


@pytest.mark.filterwarnings("ignore::bayes_bt.ConvergenceWarning")
@pytest.mark.slow
def test_scale_use_reproduces_each_judges_share_of_extreme_answers():
    options = {"judges": bt.JudgeEffects(scale_use=True)}
    truth = {"log_worth": np.linspace(-1, 1, 12), "log_precision": 2, "log_end_cut": 0.7}
    truth |= {"centre": -1, "taste_scale": 0.3, "stretch_scale": 0.3}
    truth |= {"judge_precision_scale": 0.3, "judge_ends_scale": 0.6, "judge_centre_scale": 1.5}
    data = surveys.simulated(METRIC, truth, options=options, objects=12, judges=8, masses=True)

    def surprises(model):
        check = model.fit(seed=1, draws=300, chains=2).predictive_check("judge")
        return (check["p_value"].loc[:, ["first end", "centre", "second end"]] < 0.01).sum()

    assert surprises(bt.Model(data, **options)) == 0
    assert surprises(bt.Model(data)) >= 3


@pytest.mark.parametrize("scale", [BINARY, METRIC], ids=["binary", "metric"])
@pytest.mark.parametrize("n", [2, 3])
def test_planted_classes_are_recovered_by_all_chains(scale, n):
    planted = np.array([[2, 1, 0, -1, -2], [-2, -1, 0, 1, 2], [0, -2, 2, 1, -1]])[:n]
    options = {"classes": bt.LatentClasses(n)}
    truth = {"log_worth": planted, "membership": [0.3, 0, -0.3][:n]}
    truth |= {"log_precision": 2} if scale is METRIC else {}
    data = surveys.simulated(scale, truth, options=options, objects=5, judges=150)
    fit = bt.Model(data, **options).fit(seed=1)
    found = [fit.worth(latent_class=number + 1) for number in range(n)]
    mean, sd = (np.array([table[name] for table in found]) for name in ("log_worth", "log_sd"))
    assert fit.convergence.ok
    assert min(abs((mean - order) / sd).max() for order in permutations(planted)) < 4
    assert fit.memberships().max(axis=1).mean() > 0.9
    assert bt.crosscheck(fit).verdict == "agree"


def test_the_mixture_is_the_plain_models_weighted_by_the_classes():
    plain = bt.Model(surveys.survey(BINARY), judges=None)
    mixture = plain.replace(classes=bt.LatentClasses(2))
    design, vector = mixture.design, surveys.random_vector(mixture)
    chances = softmax(design.values(vector, "membership").ravel())
    by_class = [plain.likelihood.by_judge(own[0]) for own in design.values(vector, "worth")]
    expected = np.log(chances @ np.exp(by_class))
    np.testing.assert_allclose(mixture.likelihood.by_judge(vector), expected)
    assert plain.replace(classes=bt.LatentClasses(1)).design.size == plain.design.size
