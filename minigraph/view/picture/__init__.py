"""The view package: picture."""
