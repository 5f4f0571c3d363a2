"""`python -m minigraph` is the `minigraph` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
