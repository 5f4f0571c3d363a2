"""The view package: page."""
