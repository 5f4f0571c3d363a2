"""The check package: locate."""
