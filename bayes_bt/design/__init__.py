"""Labelled matrices, and which rows collapse. Nothing here knows about densities."""
