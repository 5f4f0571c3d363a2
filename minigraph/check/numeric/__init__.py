"""The check package: numeric."""
