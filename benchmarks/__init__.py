"""Timings and statistical studies. Run each from the project's root with `python -m`."""
