"""The check package: report."""
