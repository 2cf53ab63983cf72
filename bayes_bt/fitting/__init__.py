"""From a model to a `Fit` or an `Estimate`."""
