"""Load `../models` as `minigraph.models` in a checkout. In a wheel, the real package wins."""

import importlib.util
import sys
from pathlib import Path

_source = Path(__file__).parent.parent / "models" / "__init__.py"
_spec = importlib.util.spec_from_file_location(__name__, _source)
assert _spec is not None and _spec.loader is not None
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
