"""The layouts in which comparisons arrive. Each gives the fields of `Records`."""
