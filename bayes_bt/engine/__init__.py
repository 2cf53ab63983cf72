"""Ways to reach the posterior sooner. Nothing here changes what it is."""
