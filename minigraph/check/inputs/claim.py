from ..problem import EPS as EPS  # noqa: D100
