import os

import pytest
from hypothesis import settings

import bayes_bt as bt
from tests import surveys

os.environ["MPLBACKEND"] = "Agg"
# The test processes already fill the cores.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def emotions():
    return surveys.sliders(bt.examples.emotions())


@pytest.fixture(scope="session")
def plain_fit(emotions):
    return bt.Model(emotions, worth="~ sex + cab", judges=None).fit(seed=1)


@pytest.fixture(scope="session")
def taste_fit():
    truth = {"log_worth": [0.6, 0.2, -0.2, -0.6], "taste_scale": 0.6, "log_precision": 2}
    return bt.Model(surveys.simulated(surveys.METRIC, truth, judges=40)).fit(seed=1)


@pytest.fixture(scope="session")
def mnar_fit():
    data = surveys.survey(surveys.BINARY, judges=60, skipped=0.2)
    return bt.Model(data, missing=bt.MNAR(), judges=None).fit(seed=1)


@pytest.fixture(scope="session")
def fruit_fit():
    return bt.Model(surveys.fruit()).fit(seed=1)
