import numpy as np
import pytest
from scipy.special import logsumexp

import bayes_bt as bt
from bayes_bt.engine.judge_integral import JudgeIntegral
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC, TIES

MODELS = {
    "choices": (BINARY, {"worth": "~ sex"}),
    "sliders": (METRIC, {"missing": bt.MCAR()}),
    "skips": (TIES, {"missing": bt.MNAR()}),
    "unlinked": (METRIC, {"family": bt.Beta(centre="unlinked")}),
    "scale use": (FIVE, {"judges": bt.JudgeEffects(scale_use=True)}),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_integral_equals_an_average_over_judges_drawn_from_the_model(name):
    scale, options = MODELS[name]
    frame = surveys.frame_of(scale, judges=6, skipped=0.2, masses=True)
    model = bt.Model(surveys.long(frame.drop([0, 1, 4, 5]), scale), **options)
    design, scales = model.design, dict.fromkeys(model.priors.scales, 0.6) | {"taste_scale": 1}
    points = model.priors.draw(40_000, np.random.default_rng(0), scales)
    points[:, design.shared_positions] = surveys.random_vector(model)[design.shared_positions]
    if "stretch" in design.effects:  # a new judge's stretch is not centred with the others'
        model.design.matrix("less_mean_stretch", np.arange(1))
        design._loadings["stretch", "less_mean_stretch"].matrix.data[:] = 0
    given = model.likelihood.by_judge(points[:, : design.size])
    expected = logsumexp(given, 0) - np.log(len(given))
    error = np.exp(given - expected).std(0) / np.sqrt(len(given))
    # The sites are fitted at other parameters, from which the proposal has to move.
    integral = JudgeIntegral(model.likelihood, model.priors, 0.7 * points[0])
    assert (abs(integral.by_judge(points[:1], 2048)[0] - expected) < 4 * error + 0.01).all()
