"""Choosing the next pairs while a study runs. `design` has the class that users call."""
