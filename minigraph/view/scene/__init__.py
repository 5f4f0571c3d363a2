"""The view package: scene."""
