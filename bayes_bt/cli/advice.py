"""The library's messages, with their Python arguments reworded as options of the command."""

import ast
import re
import shlex

# Keywords whose option has the same name.
_SAME = (
    "worth position residual precision ends centre squeeze_n family judges classes membership "
    "dependence missing affected form indifference draws chains tune cores seed target_accept unit "
    "judge skipped not_shown case_sensitive encoding sheet where tie objects scale delimiter "
    "decimal sampler units reference"
)
_OPTIONS = {name: "--" + name.replace("_", "-") for name in _SAME.split()} | {
    "by": "--missing-by",
    "formula": "--missing-formula",
    "slopes": "--slope",
    "priors": "--prior",
    "pairs": "--pair",
    "at": "--at",
    "groups": "--group",
}
_CLASSES = {
    "MCAR": "--missing mcar",
    "MNAR": "--missing mnar",
    "CompleteCases": "--missing complete",
    "Beta": "--family beta",
    "Categorical": "--family categorical",
    "Cumulative": "--family cumulative",
    "JudgeEffects": "--judges",
    "LatentClasses": "--classes",
    "Dependence": "--dependence",
    "Metric": "--scale",
    "Categories": "--levels",
    "Prior": "",
}
# Advice that is not an argument.
_PHRASES = {
    r"See fit\.(judge|object)_fit\(\).*?\.(?= |$)": r"See bayes-bt table FIT \1s.",
    r" ?See (fit\.|\w+\().*?\.(?= |$)": "",
    r",? or use slope_sensitivity\(model\)": "",
    r"Use model\.mode\(\), or": "Use",
    r" Use model\.mode\(flat=True\), which gives the same estimate\.": "",
    r" Keep one of the two with model\.replace\(\.\.\.\)\.": "",
    r"Use model\.fit\(\)": "Use the Bayesian fit",
    r"\bfit_ml\b(?!\()": "Maximum likelihood",
    r"\bfit\.save\b": "bayes-bt fit",
    r"data\.component\(\)": "--component",
    r"data\.component\(containing=name\)": "--component OBJECT",
    r"read_table\(path, sheet=\.\.\.\)": "--sheet",
    r"\bLatentClasses(?= takes)": "--classes",
    r"or pass None": "or leave it out",
    r"\bfrom_counts\b": "--wins",
    r"scale=Winners\(\)": "--winner-names",
    r"not_shown=\[None\]": "--not-shown ''",
    r"skipped=\[None\]": "--skipped ''",
    r"Give several as a list \(or repeat --where\)": "Repeat --where for several",
    r"(?<=raise )draws and tune": "--draws and --tune",
    r"(?<=raise )draws": "--draws",
    r"\btarget_accept\b(?!=)": "--target-accept",
    r"\bsqueeze_n\b(?!=)": "--squeeze-n",
    r"slopes (?=names|needs)": "--slope ",
    r"keys such as \('A', 'B'\)": "a pair such as A,B=1",
    r"\{'A': 0\.5\}": "--slope A=0.5",
    r"(?<=add it to )affected": "--affected",
    r"name the judge column( in the data)?": "name the judge column with --judge",
    r"(?<=give )objects='~ \.\.\.'": "--object-formula '~ ...'",
    r"Use (judges=None) and residual=False": r"Use \1 and leave out --residual",
}
_QUOTED = r"""(?:'[^'\n]*'|"[^"\n]*")"""
_PLAIN = rf"(?:{_QUOTED}|[^][(){{}}'\"\n])"
_INSIDE = _PLAIN
for _ in range(3):  # brackets within brackets
    _INSIDE = rf"(?:{_PLAIN}|[\[({{]{_INSIDE}*[\])}}])"
_CALL = rf"(?:{'|'.join(_CLASSES)})\({_INSIDE}*\)"
_VALUE = rf"{_CALL}|{_QUOTED}|[\[({{]{_INSIDE}*[\])}}]|True|False|None|-?\d+(?:\.\d+)?|(?= )"
# Text in quotes is the user's own, so it is matched only to be passed over.
_PYTHON = re.compile(
    rf"(?<![\w.-])(?:{_QUOTED}|(?P<call>{_CALL})|"
    rf"(?P<keyword>{'|'.join(_OPTIONS)})=(?P<value>{_VALUE}))"
)


def reword(text: str) -> str:
    """The text for a user of the command line. Pointers to Python's own tools are left out."""
    for phrase, replacement in _PHRASES.items():
        text = re.sub(phrase, replacement, text, flags=re.MULTILINE)
    text = _PYTHON.sub(_reworded, text)
    # Some messages give the option in brackets after the argument.
    return re.sub(r"(--[\w-]+)(.*?) \(\1(, --[\w-]+)*\)", r"\1\2", text)


def _reworded(match: re.Match[str]) -> str:
    source = match["call"] or match["value"]
    if not source:
        return _OPTIONS[match["keyword"]] if match["keyword"] else match[0]
    try:
        return _option(match["keyword"], ast.parse(source, mode="eval").body)
    except SyntaxError:  # it only looked like Python
        return match[0]


def _option(keyword: str | None, value: ast.expr) -> str:
    if isinstance(value, ast.Call):
        return _call(value)
    option, text = _OPTIONS.get(keyword or "", f"--{keyword}"), _text(value)
    if keyword == "objects" and text.startswith("~"):
        option = "--object-formula"
    if keyword == "groups" and isinstance(value, ast.List):
        return " ".join(_with(option, _text(column)) for column in value.elts)
    if isinstance(value, ast.Dict):
        pairs = zip(value.keys, value.values, strict=True)
        return " ".join(_with(option, f"{_text(k)}={_text(v)}") for k, v in pairs if k) or option
    if isinstance(value, ast.Constant) and (value.value is None or value.value is False):
        return "--judges none" if keyword == "judges" else f"no {option}"
    return _with(option, "" if text in ("True", "...") else text)


def _call(call: ast.Call) -> str:
    name = ast.unparse(call.func)
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    texts = {keyword: _text(value) for keyword, value in keywords.items()}
    given = [text for text in map(_text, call.args) if text != "..."]
    if name == "Prior":
        return f"{''.join(given)}({', '.join(f'{key}={text}' for key, text in texts.items())})"
    if name == "JudgeEffects":
        kinds = ("skipping", "scale-use") if texts.get("taste") == "False" else ("taste", "both")
        option = _with(_CLASSES[name], kinds[texts.get("scale_use") == "True"])
        return option + (" --no-skip-tendencies" if texts.get("skipping") == "False" else "")
    if name in ("Dependence", "Metric", "Categories"):
        return _with(_CLASSES[name], ",".join([*given, *texts.values()]))
    if name == "LatentClasses" and "n" in keywords:
        given = [_text(keywords.pop("n"))]
    rest = [_option(keyword, value) for keyword, value in keywords.items()]
    return " ".join([_CLASSES[name], *given, *rest])


def _text(value: ast.expr) -> str:
    if isinstance(value, ast.Call) and ast.unparse(value.func) == "Prior":
        return _call(value)
    if isinstance(value, ast.List | ast.Tuple | ast.Set):
        return ",".join(f'"{item}"' if "," in item else item for item in map(_text, value.elts))
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        return value.value
    return ast.unparse(value)


def _with(option: str, text: str) -> str:
    return f"{option} {shlex.quote(text)}" if text else option
