"""The search for a fix: try edits of the likeliest statements, and prove one by running it."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from .edits import SIZES
from .merit import merit, spoils
from .proof import Exhausted, Prover
from .statements import Fix
from .suspects import NEGATED, PART, SHARE, WRONG, Suspect, backward_statements, graded
from .trials import WRITTEN, candidates

MOST_SLIPS = 8
MOST_TRIED = {True: 80, False: 250}  # for one statement and size: true candidates, and others
JUST, MORE, FEWER = range(3)  # which arrays a suspect feeds, compared with the wrong ones


class Search:
    """The search for one slip, in the code as it runs now.

    Attributes:
        wrong: For each group of arrays, whether its gradient is wrong.
        suspects: All the statements of the backward pass, but those that are `done`.
    """

    def __init__(self, prover: Prover, done: Sequence[Fix] = ()) -> None:
        self.prover, self.judge, self.done = prover, prover.judge, done
        self.wrong, self.claim = ~prover.right(), self.judge.claim()
        self.raising = {site.statement for site in self.judge.program.forgiven}
        mended = {fix.statement.site for fix in done}
        found = backward_statements(self.judge, self.claim)
        self.suspects = [each for each in found if each.statement.site not in mended]
        self._learn_convention()
        self.suspects = self._graded([], self.suspects)
        self._found: list[Fix] = []  # those that mend all the arrays
        self._spoiling: list[Fix] = []  # those that do so by making a true value wrong
        self._partial: dict[Fix, int] = {}  # those that mend some, and how many
        self._candidates = functools.cache(functools.partial(candidates, self.judge, prover.truths))

    def fixes(self) -> list[Fix]:
        """The edits after which every gradient is right, or none."""
        likely, others = self.ranked(JUST), self.ranked(MORE)
        # The record knows no true value for some statements, so their other edits are tried too.
        with contextlib.suppress(Exhausted):
            self._try(likely, SIZES, is_true=True)
            self._try(others, [1], is_true=True)
            self._try(likely, [1], is_true=False)
            if not self._found:
                if moved := self._moved_update(likely):
                    return moved
                self._try(others, [2, 3], is_true=True)
                self._try(others, [1], is_true=False)
            self._try(self._leading_to(likely or others), [WRITTEN], is_true=True)
            if not self._found:
                if several := self._first_of_several():
                    return several
                self._try(likely, [2, 3], is_true=False)
                self._try(others, [2], is_true=False)
        return self._best(self._found or self._spoiling)

    def ranked(self, rank: int) -> list[Suspect]:
        """The suspects of one rank. The first that computes something wrong comes first."""
        found = [each for each in self.suspects if self._rank(each) == rank]
        wrong = [each for each in found if each.grade == WRONG]
        return wrong[:1] + [each for each in found if each not in wrong] + wrong[1:]

    def _rank(self, suspect: Suspect) -> int | None:
        """Rank a statement by comparing the gradients that depend on it with the wrong gradients.

        JUST: exactly the wrong gradients depend on it, and it is not known to be right.
        MORE: all the wrong ones depend on it, and perhaps others too; or none is seen to.
        FEWER: only some of the wrong ones depend on it.
        None: only right ones depend on it.

        A gradient of the wrong shape is NaN in `self.claim`, so we assume that it depends on every
        statement. If the code raises, the statements that raise are JUST, and all others are MORE.
        """
        feeds = suspect.feeds | np.isnan(self.claim[:, 0])
        if self.raising:
            return JUST if suspect.statement.site.statement in self.raising else MORE
        if np.array_equal(feeds, self.wrong) and not suspect.is_right:
            return JUST
        if np.all(feeds >= self.wrong) or not feeds.any():
            return MORE
        return FEWER if feeds @ self.wrong else None

    def _learn_convention(self) -> None:
        """Some code keeps N times each gradient, or its negative. A right array shows that."""
        truths = self.prover.truths
        for suspect in self._graded([], self.suspects):
            if truths and suspect.gradients and suspect.feeds @ ~self.wrong:
                truths.conventions.append(suspect.gradients[0].factor)
                return

    def _leading_to(self, suspects: list[Suspect]) -> list[Suspect]:
        """The first statement that is wrong, and those just before it."""
        end = next((each.time for each in suspects if each.grade == WRONG), np.inf)
        return [each for each in self.suspects if each in suspects and each.time <= end][-4:]

    def _try(self, suspects: list[Suspect], sizes: Sequence[int], is_true: bool) -> None:
        """Try the edits that compute something true, or else the others.

        All edits of the first statement come first, and then the small edits of the rest.
        """
        rest = [(suspect, size) for size in sizes for suspect in suspects[1:]]
        for suspect, size in [*itertools.product(suspects[:1], sizes), *rest]:
            # Once there is a fix, a rival must be as small.
            if any(min(size, 3) > fix.size for fix in self._found):
                continue
            self.prover.spend()
            with self.prover.state:
                grades = self._candidates(suspect, size)
            # A statement that is true already must stay as true.
            least = min(suspect.grade, SHARE) if suspect.grade >= PART else NEGATED
            texts = [text for text, grade in grades.items() if (grade >= least) == is_true]
            self._prove_one(suspect, texts[: MOST_TRIED[is_true]], size)

    def _prove_one(self, suspect: Suspect, texts: list[str], size: int) -> None:
        """Run the step with each of some texts, until one mends all the arrays."""
        for text in texts:
            fix = Fix(suspect.statement, text, size)
            right = self.prover.right_with([fix], self.wrong)
            if right.all():
                if self.prover.is_inexact(fix):  # then a larger edit may give the gradient itself
                    fix = fix._replace(size=size + 1)
                is_spoiling = spoils(suspect, *self._graded([fix], [suspect]))
                fixes = self._spoiling if is_spoiling else self._found
                fixes.append(fix.tidied())
                self.prover.hurry()
                return
            if np.all(right | self.wrong) and right @ self.wrong:
                self._partial[fix] = right.sum()
            self.prover.spend()  # only now, so that the likeliest text is tried even if it is late

    def _graded(self, fixes: list[Fix], suspects: list[Suspect]) -> list[Suspect]:
        with self.prover.applying(fixes):
            return graded(self.judge, self.prover.truths, suspects, fixes)

    def _best(self, fixes: Iterable[Fix]) -> list[Fix]:
        """Of several fixes, the one with the most merit, and then the smallest."""
        fixes = sorted(fixes, key=Fix.cost)
        if len(fixes) < 2:
            return fixes
        return [max(fixes, key=lambda x: merit(x, self._graded([x], self.suspects)))]

    def _first_of_several(self) -> list[Fix]:
        """Keep the fix that mends the most arrays, and search for the next slip."""
        self._try(self.ranked(FEWER), SIZES, is_true=True)
        has_single_fix = self._found or self._spoiling
        if has_single_fix or not self._partial or len(self.done) >= MOST_SLIPS:
            return []
        most = max(self._partial.values())
        firsts = {x.statement: x for x, count in reversed(self._partial.items()) if count == most}
        first = self._best(map(Fix.tidied, firsts.values()))
        with self.prover.applying(first):
            rest = Search(self.prover, [*self.done, *first]).fixes()
        return first + rest if rest else []

    def _moved_update(self, likely: list[Suspect]) -> list[Fix]:
        """A statement may read a weight that has been updated already. Update it afterwards."""
        for reader, writer in itertools.product(likely[:1], self.suspects):
            late, early = reader.statement, writer.statement
            if late.reads(early):
                both = f"{late.text}\n{late.indent}{early.text}"
                fixes = [Fix(late, both), Fix(early, "pass")]
                if self.prover.right_with(fixes, self.wrong).all():
                    return fixes
        return []
