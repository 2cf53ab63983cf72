"""Labelled tables from draws or from an optimum, and their storage."""
