"""The one definition of the posterior: its likelihood, its priors and its `pm.Model`."""
