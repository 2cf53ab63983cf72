"""The one likelihood, its priors and the `pm.Model`. Nothing here knows of samplers or files."""
