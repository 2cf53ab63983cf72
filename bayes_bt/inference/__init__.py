"""Draws and modes from a `pm.Model`. Nothing here knows what the model means."""
