"""One self-contained HTML page about a fit."""

from bayes_bt.report.page import write_report

__all__ = ["write_report"]
