"""Each slip in programs/ is mended on its own line, and each right program passes.

known_failures.txt lists the exceptions, as `python slips.py FILE` prints them.
"""

from pathlib import Path

import pytest
from check.mend.slips import outcome, programs, versions

from minigraph.check.mend import proof

FOLDER = Path(__file__).with_name("programs")
ROWS = (FOLDER / "known_failures.txt").read_text("utf-8").splitlines()
KNOWN = {case: result for result, _, case in (row.partition(" | ") for row in ROWS)}
EVERY = {"functions": 8, "scripts": 24}  # to try them all takes half an hour, with slips.py

ALWAYS = (  # these are the only tests of some part of the checker
    "line 39: dbf = df",  # a weight with no step must not make other weights lose theirs
    "line 17: dhid[hid < 0] = 0",  # one fix is better than two
)


def cases():
    for kind, every in EVERY.items():
        for title, program in programs(FOLDER / f"{kind}.txt").items():
            for k, (slip, source, guilty) in enumerate(versions(program)):
                if k % every == 0 or slip in ALWAYS:
                    yield pytest.param(f"{title} | {slip}", source, guilty, id=f"{title} | {slip}")


@pytest.mark.parametrize(("case", "source", "guilty"), list(cases()))
def test_a_slip_is_mended_on_its_line(case, source, guilty, monkeypatch):
    for limit in "MOST_SECONDS", "RIVAL_SECONDS":  # then a busy machine gives the same answer
        monkeypatch.setattr(proof, limit, 600)
    result = outcome(source, guilty)
    if result == KNOWN.get(case):
        pytest.xfail(result)
    assert result == ("mended" if guilty else "right program: pass")
