"""Whether a fit can be trusted. Each file asks one question of it."""
