"""Before and during a study: how many judges, and which pairs to ask."""
