"""The user's coding and names. Nothing here knows about models."""
