import base64
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import bayes_bt as bt
from bayes_bt.cli import calls, main
from bayes_bt.cli.parser import build_parser
from tests import surveys

NAMES = {"A": "<script>", "B": "$x$", "C": "=1+1"}
LONG = "--first first --second second --response answer --judge judge"


@pytest.fixture
def fit_command(tmp_path):
    frame = surveys.frame_of(surveys.BINARY, judges=30, skipped=0.1)
    frame.replace({"first": NAMES, "second": NAMES}).to_csv(tmp_path / "votes.csv", index=False)
    options = f"{LONG} --levels 1,-1 --judges none --seed 1".split()
    return ["fit", str(tmp_path / "votes.csv"), *options, "--out", str(tmp_path / "out")]


def test_the_demo_prints_worths_and_a_passed_crosscheck(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "simulated" in printed
    assert re.search(r"pride +0\.2\d\d", printed)
    assert "Cross-check with maximum likelihood: agree" in printed


def test_a_fit_equals_its_printed_python_and_names_stay_text(fit_command, tmp_path, capsys):
    assert main(fit_command) == 0
    program = capsys.readouterr().out.split("The same in Python\n")[1].split("\n\n")[0]
    exec(re.sub(r"(?m)^  ", "", program), scope := {})
    written = pd.read_csv(tmp_path / "out" / "worths.csv")
    np.testing.assert_allclose(written["worth"], scope["fit"].headline()["worth"])
    assert set(written["object"]) == {"<script>", "$x$", "'=1+1", "D"}

    page = BeautifulSoup((tmp_path / "out" / "report.html").read_text("utf-8"), "html.parser")
    assert not page.find("script")
    assert set(NAMES.values()) <= {cell.text for cell in page.find_all("td")}
    links = [tag.get("src") or tag["href"] for tag in page.select("[src], [href]")]
    assert all(link.startswith("data:") for link in links)
    picture = base64.b64decode(page.img["src"].split(",")[1]).decode()
    assert ">$x$<" in picture
    assert ">&lt;script&gt;<" in picture


def test_saved_fits_are_summarised_compared_and_never_overwritten(fit_command, tmp_path, capsys):
    quick, first, second = [*fit_command, "--no-report"], tmp_path / "out", tmp_path / "other"
    assert main(quick) == main([*quick, "--worth", "~ sex", "--out", str(second)]) == 0
    saved = (first / "fit.nc").read_bytes()
    assert main([*quick, "--seed", "2"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (first / "fit.nc").read_bytes() == saved
    assert main(["summary", str(second), "--at", "sex=f"]) == 0
    assert main(["compare", str(first), str(second)]) == 0
    assert "elpd_diff" in capsys.readouterr().out
    assert [main(["report", str(first)]) for _ in range(2)] == [0, 2]


def test_the_reports_options_reach_it_from_both_commands(fit_command, tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(bt, "write_report", lambda *_, **options: given.append(options))
    flags = ["--units", "jod", "--reference", "D", "--name-judges"]
    assert main([*fit_command, *flags]) == main(["report", str(tmp_path / "out"), *flags]) == 0
    chosen = [(each["units"], each["reference"], each["name_judges"]) for each in given]
    assert chosen == [("jod", "D", True)] * 2


def test_an_unconverged_fit_has_its_own_status(fit_command):
    assert main([*fit_command, "--draws", "20", "--no-report"]) == 3


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--response", "anser"], "Did you mean 'answer'"),
        (["--levels", "1,2"], "off the scale"),
        (["--slope", "D=1"], "would do nothing"),
        (["--prior", "worth=Normal(sd=1)"], "'mu', 'sigma'"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(fit_command, extra, message, tmp_path, capsys):
    assert main([*fit_command, *extra]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_flags_become_model_options():
    flags = f"fit x {LONG} --scale -1,1 --ends squeeze --missing mnar --slope A=-1 --judges both"
    model = calls.model_call(build_parser().parse_args(flags.split()))(
        surveys.survey(surveys.METRIC)
    )
    assert model.family == bt.Beta(ends="squeeze")
    assert model.options["missing"] == bt.MNAR(slopes={"A": -1})
    assert model.judges == bt.JudgeEffects(scale_use=True)


def test_the_command_advises_its_own_options_and_says_whose_worths(fit_command, tmp_path, capsys):
    assert main([*fit_command, "--judges", "taste", "--dependence"]) == 2
    assert "--judges taste and --dependence" in capsys.readouterr().err
    assert main([*fit_command, "--judges", "auto", "--of", "typical", "--no-report"]) == 0
    printed = capsys.readouterr().out
    assert "--judges none turns it off" in printed
    assert "a typical judge's" in printed
    written = pd.read_csv(tmp_path / "out" / "worths.csv")["log_worth"]
    typical = bt.load(tmp_path / "out" / "fit.nc").worth(of="typical").sort_values("rank")
    np.testing.assert_allclose(written, typical["log_worth"])


def test_each_table_of_a_saved_fit_is_the_librarys_and_stays_text(fit_command, tmp_path, capsys):
    assert main([*fit_command, "--group", "sex", "--no-report"]) == 0
    folder, path = str(tmp_path / "out"), tmp_path / "groups.csv"
    assert main(["table", folder, "groups", "--out", str(path)]) == 0
    written = pd.read_csv(path)
    np.testing.assert_allclose(
        written["worth"], bt.load(f"{folder}/fit.nc").group_worths()["worth"]
    )
    assert set(written["object"]) == {"<script>", "$x$", "'=1+1", "D"}
    assert main(["table", folder, "groups", "--out", str(path)]) == 2
    for name, heading in {
        "judges": "infit",
        "objects": "flag",
        "reliability": "separation",
    }.items():
        assert main(["table", folder, name]) == 0
        assert heading in capsys.readouterr().out
