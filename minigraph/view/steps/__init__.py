"""The view package: steps."""
