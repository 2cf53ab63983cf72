"""How well a fit predicts what is left out, and which fits may be compared."""
