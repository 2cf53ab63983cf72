"""Maximum likelihood in SciPy: a second, independent copy of the likelihood."""
