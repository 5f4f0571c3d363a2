"""The compiler package: passes."""
