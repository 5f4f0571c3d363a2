"""The compiler package: emit."""
