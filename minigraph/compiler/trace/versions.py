"""The generated code for one signature, and one state of all that the function reads."""

from collections.abc import Callable
from typing import Any

from ...captured import Captured
from ...core import Array, Node
from ...core.checks import warn_non_finite
from ...core.containers import mapped
from ...core.foreign import is_pandas
from ...randomness import collector_paused, without_draws
from ...transforms import plain
from ..emit import alerts
from ..emit.runtime import CannotRun, NotFinite
from ..pipeline import generate
from .labels import Labels
from .recording import Recording, record, write_back
from .signature import Call
from .snapshot import Snapshot
from .variables import as_nodes

MAX_VERSIONS = 8


class Version:
    """One recording's code, and what is left to do with its result."""

    def __init__(self, recording: Recording, name: str) -> None:
        self.code = generate(recording, name)
        self.finish = _finisher(recording, name)
        self.assumes_finite = not recording.trace.checked
        chooses = any(node.op and node.op.name == "where" for node in recording.order)
        self.may_hide_nan = chooses or bool(recording.trace.watched)


class Versions:
    """The first version counts on finite values, and raises NotFinite at any other.

    Each further one was traced at a harmless inf or NaN that those before it gave up on.
    """

    def __init__(self, f: Callable[..., Any], name: str, captured: Captured) -> None:
        self._f, self._name, self.snapshot = f, name, Snapshot(captured)
        self.all: list[Version] = []
        self.source = ""  # of the version that ran last
        self._labels: Labels | None = None

    def trace(self, call: Call, captured: Captured) -> None:
        """Make the first version."""
        complaint = "mg.compile would keep the first call's random numbers for ever"
        with collector_paused():  # tracing makes many objects and no cycles
            recording = without_draws(
                lambda: self._record(call, checked=False), captured, complaint
            )
            self.all = [Version(recording, self._name)]
        if any(map(is_pandas, call.others)):
            self._labels = Labels(call.others, recording.order, captured)

    def _record(self, call: Call, checked: bool) -> Recording:
        recording = record(self._f, call.args, call.keywords, call.values, checked)
        self.snapshot.watch(recording.values_read())
        return recording

    def run(self, call: Call) -> Any:
        """The function's result."""
        if self._labels and not self._labels.fit(call.others):
            raise CannotRun("pandas data had a NaN, or labels that need aligning")
        for version in self.all:
            try:
                return self.run_one(version, call)
            except NotFinite:
                continue
        # After an inf or a NaN, the graph decides: it skips untaken branches, or it warns.
        recording = self._record(call, checked=True)
        if recording.trace.problems:
            warn_non_finite(recording.trace.problems[0][0])
        elif len(self.all) < MAX_VERSIONS:
            self.all.append(version := Version(recording, self._name))
            return self.run_one(version, call)
        result = mapped(recording.result, lambda x, _: plain(x) if isinstance(x, Node) else x)
        finish = _finisher(recording, self._name)
        return finish(result, call) if finish else result

    def run_one(self, version: Version, call: Call) -> Any:
        """The result of one version, unless it raises NotFinite."""
        self.source, context = version.code.source, alerts.LOGGING.copy()
        result = context.run(version.code.run, *call.values)
        if met := context.get(alerts.MET):
            self._answer(met, version, result, call.values)
        return version.finish(result, call) if version.finish else result

    def _answer(
        self, met: frozenset[str], version: Version, result: Any, values: list[Array]
    ) -> None:
        """Act on what NumPy said while the code ran."""
        if self._labels and alerts.of_kind(met, "invalid"):
            raise CannotRun("a NaN arose in pandas data, which may skip it")
        if version.assumes_finite and alerts.of_kind(met, "over") and alerts.not_finite(result):
            raise NotFinite  # regrouping the factors may be to blame
        alerts.report(met, result, values, self._name, version.may_hide_nan)


def _finisher(recording: Recording, name: str) -> Callable[[Any, Call], Any] | None:
    """What a result needs beyond the generated code, if anything."""
    with_nodes, edits = as_nodes(recording, name), recording.edits

    def finish(result: Any, call: Call) -> Any:
        result = with_nodes(result, call.values) if with_nodes else result
        return write_back(result, edits, (call.args, call.keywords)) if edits else result

    return finish if with_nodes or edits else None
