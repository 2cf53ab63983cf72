"""Writing a fit to a file, and reading it back."""
