"""The compiler package: trace."""
