"""What users call: fitting, checking, comparing and varying models."""
