from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from tests import surveys

ODD_NAMES = [r"$\frac$", "<b>Ελλάδα</b>", "a name that goes on and on " * 4]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def fit_of(size):
    names = np.array([*ODD_NAMES, *(f"object {at}" for at in range(size))][:size])
    frame = pd.DataFrame({"first": names[:-1], "second": names[1:]})
    frame = pd.concat(
        frame.assign(answer=a, sex=sex) for a, sex in ((1, "f"), (-1, "m"), (None, "m"))
    )
    model = bt.Model(surveys.long(frame, surveys.BINARY, judge=None), worth="~ sex")
    return surveys.frozen_fit(model, model.priors.draw(100, np.random.default_rng(0)), chains=2)


@pytest.mark.parametrize("size", [2, 60, 6000])
@pytest.mark.parametrize("name", ["worths", "worths_by", "ranks", "wins", "skips"])
def test_labels_fit_on_the_page_and_do_not_overlap(name, size):
    fit = fit_of(size)
    arguments = {"worths_by": (fit, "sex"), "skips": (fit.model.data,)}.get(name, (fit,))
    figure = getattr(bt.plots, name)(*arguments)
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) >= min(size, 30)
    assert min(box.x0 for box in boxes) >= 0
    assert all(upper.y0 >= lower.y1 - 1 for upper, lower in pairwise(boxes))


def test_a_plot_draws_its_table(plain_fit):
    table = plain_fit.headline()
    axes = bt.plots.worths(plain_fit).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == list(table.index)
    np.testing.assert_allclose(axes.lines[0].get_xdata(), table["worth"])
    curve = bt.plots.worths_by(plain_fit, "cab").axes[0].lines[0]
    expected = plain_fit.worth_by("cab").xs(table.index[0], level=1)["worth"]
    np.testing.assert_allclose(curve.get_ydata(), expected)


def test_notebook_displays_escape_names():
    fit = fit_of(3)
    for shown in (fit, fit.model.data):
        assert "&lt;b&gt;Ελλάδα" in shown._repr_html_()
