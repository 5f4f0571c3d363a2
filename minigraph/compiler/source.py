"""Lay a program out as a Python function: its lines, its names, and the life of its arrays."""

import builtins
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import Kind, Node
from ..ops import BUILT_IN
from ..ops.indexing import ARRAY
from . import spelling
from .program import EFFECTS, LARGE, Program, Step
from .recording import Recording
from .spelling import ATOM, INFIX, Names, Text

MAX_NESTED = 6  # ops in one expression, before a part of it gets a name
STATEMENTS = (*EFFECTS, "scatter_add", "add_at", "buffer", "leaf")  # never part of an expression
_MAY_BE_VIEWS = (None, Kind.IDENTITY, Kind.CHECK, Kind.LAYOUT, Kind.OTHER, Kind.CUSTOM)


@dataclass(frozen=True)
class Code:
    """Generated source, and the function that it defines."""

    source: str
    run: Callable[..., Any]


@dataclass
class _Line:
    """A step with a name of its own, and the other named steps that its expression reads."""

    step: Step
    reads: list[Step]
    frees: list[Step] = field(default_factory=list)


def write(program: Program, name: str, recording: Recording) -> Code:
    """Write the source, and define the function."""
    writer = _Writer(program, recording.on_device)
    name = writer.names.new(name if name.isidentifier() else "compiled")
    source = writer.function(name, recording.result)
    namespace = writer.names.namespace
    exec(builtins.compile(source, f"<mg.compile {name}>", "exec"), namespace)
    # Popping it breaks the cycle, so that an evicted trace is freed at once.
    return Code(source, namespace.pop(name))


def _is_fresh(step: Step) -> bool:
    """Whether a step gives a new array, which the generated code may overwrite or hand out."""
    if step.kind is Kind.INDEX:
        return any(x.shape for x in step.inputs[1:])
    is_rearranged = step.op == "round" or (step.kind is Kind.PRODUCT and len(step.inputs) == 1)
    return step.kind not in _MAY_BE_VIEWS and not is_rearranged


class _Writer:
    def __init__(self, program: Program, on_device: bool) -> None:
        self.program, self.on_device, self.names = program, on_device, Names()
        self.name = {step: self.names.new(step.hint) for step in program.arguments}
        self.lines = self._split_into_lines()
        self.owner = self._owners()
        self.last_read = self._last_reads()

    def _split_into_lines(self) -> list[_Line]:
        """A step that is used once joins the expression that uses it, unless it is notable."""
        uses = Counter([source for step in self.program.steps for source in step.inputs])
        outputs, lines = set(self.program.outputs), []
        nested: dict[Step, tuple[int, list[Step]]] = {}
        for step in self.program.steps:
            if step.op in ("input", "constant"):
                continue
            count, reads = 1, []
            for source in step.inputs:
                inner_count, inner_reads = nested.pop(source, (0, [source]))
                count += inner_count
                reads += inner_reads
            alone = step.stands_out or step.op in STATEMENTS or step in outputs
            overwritable = bool(step.shape) and step.size >= LARGE and _is_fresh(step)
            if uses[step] == 1 and count < MAX_NESTED and not alone and not overwritable:
                nested[step] = count, reads
            else:
                lines.append(_Line(step, reads))
        return lines

    def _owners(self) -> dict[Step, Step]:
        """For each step, the one whose memory it views: itself, unless it is a view."""
        owner: dict[Step, Step] = {}
        for step in self.program.steps:
            is_view = step.inputs and step.shape and not _is_fresh(step) and step.op != "custom"
            owner[step] = owner[step.inputs[0]] if is_view else step
        return owner

    def _last_reads(self) -> dict[Step, int]:
        """The last line to read each array's memory. Large arrays are let go after their own."""
        last, last_by_name, end = {}, {}, len(self.lines)
        for number, reads in enumerate([*(x.reads for x in self.lines), self.program.outputs]):
            for step in reads:
                if step.shape:
                    last_by_name[step] = last[self.owner[step]] = number
        for step in self.program.steps:
            if step.op == "custom":  # its result may be a view of any input, so all must last
                last.update((self.owner[source], end) for source in step.inputs)
        for line in self.lines:
            number = last_by_name.get(line.step, end)
            if number < end and self.owner[line.step].size >= LARGE:
                self.lines[number].frees.append(line.step)
        return last

    def function(self, name: str, result: Any) -> str:
        """The whole source."""
        body: list[str] = []
        in_backward = False
        for number, line in enumerate(self.lines):
            if line.step.gradient_of and not in_backward:
                body += [""] * bool(body) + ["# backward: d_x is the gradient with respect to x"]
                in_backward = True
            first, *rest = self._statements(line.step, number)
            body += [
                f"{first}  # {line.step.shape}" if self._shows_shape(line.step) else first,
                *rest,
            ]
            freed = [self.name[step] for step in line.frees]
            if freed := [name for name in freed if name != self.name.get(line.step)]:
                body.append(f"del {', '.join(freed)}")
        body.append(f"return {self._result(result, iter(self._outputs()))}")
        arguments = self.program.arguments
        kinds = [f"# {self.name[x]}: {x.dtype.name}{list(x.shape) or ''}" for x in arguments]
        head = f"def {name}({', '.join(self.name[x] for x in arguments)}):"
        return "\n".join([head, *(line and f"    {line}" for line in kinds + body), ""])

    @staticmethod
    def _shows_shape(step: Step) -> bool:
        return bool(step.shape) and step.op not in STATEMENTS

    def _text(self, step: Step, user: Step | None = None) -> Text:
        if step in self.name:
            return Text(self.name[step])
        if step.op == "constant":
            return spelling.constant(step, user, self.names)
        operands = [self._text(source, step) for source in step.inputs]
        if self.on_device and (
            step.op in ("stack", "where", "scatter_add") or ARRAY in step.params.get("key", ())
        ):
            return self._as_the_graph_does(step, operands)
        return spelling.expression(step, operands, self.names)

    def _as_the_graph_does(self, step: Step, operands: list[Text]) -> Text:
        """On a GPU, the primitive's own function checks indices and moves numbers over."""
        params = {"primitive": BUILT_IN[step.op], "params": step.params}
        custom = Step("custom", step.inputs, params, step.shape, step.dtype)
        return spelling.expression(custom, operands, self.names)

    def _statements(self, step: Step, number: int) -> list[str]:
        if step.op == "require_finite":
            return [self._text(step).code]
        if step.op == "store":
            buffer, value = (self._text(source).code for source in step.inputs)
            return [f"{buffer}[{spelling.index(step.params['key'], [])}] = {value}"]
        spare = next((x for x in step.inputs if self._is_spare(x, step, number)), None)
        if spare and spelling.is_ufunc(step) and step.op != "power" and step.size >= LARGE:
            return [self._overwriting(step, spare)]
        value, *updates = self._value(step, number)
        name = self._named(step)
        return [f"{name} = {value}", *(update.replace("{}", name, 1) for update in updates)]

    def _named(self, step: Step) -> str:
        origin = step.gradient_of
        hint = f"d_{self.name.get(origin) or spelling.noun(origin)}" if origin else None
        self.name[step] = self.names.new(hint or spelling.noun(step))
        return self.name[step]

    def _overwriting(self, step: Step, spare: Step) -> str:
        """Put the result in an operand's memory, which is still in the cache."""
        operands, old = [self._text(source, step).code for source in step.inputs], self.name[spare]
        keeps_name = not any(x.stands_out or x.gradient_of for x in (step, spare))
        if keeps_name and step.op in ("add", "subtract", "multiply") and spare is step.inputs[0]:
            self.name[step] = old
            return f"{old} {INFIX[step.op][0]}= {operands[1]}"
        return f"{self._named(step)} = np.{step.op}({', '.join(operands)}, out={old})"

    def _value(self, step: Step, number: int) -> list[str]:
        """The right-hand side, then any statements that finish the array, with {} for its name."""
        if step.op == "leaf":
            return [f"{self.names.of(step.params['node'], f'{step.hint or step.op}_node')}.value"]
        if step.op == "buffer":
            return [f"np.empty({step.size}, np.{step.dtype.type.__name__})"]
        if step.op == "scatter_add" and not self.on_device:
            order = ", order='F'" if "order" in step.params else ""
            zeros = f"np.zeros({step.shape}, np.{step.dtype.type.__name__}{order})"
            return [zeros, self._scatter(step, step.inputs, into_zeros=True)]
        if step.op == "add_at":
            dense = step.inputs[0]
            copy = "" if self._is_spare(dense, step, number) else ".copy('K')"
            return [self._text(dense).within(ATOM) + copy, self._scatter(step, step.inputs[1:])]
        return [self._text(step).code]

    def _is_spare(self, array: Step, result: Step, number: int) -> bool:
        """Whether the array is ours, is never read again, and can hold the result."""
        ours = _is_fresh(array) and array in self.name and self.last_read.get(array) == number
        return ours and (array.shape, array.dtype) == (result.shape, result.dtype)

    def _scatter(self, step: Step, inputs: tuple[Step, ...], into_zeros: bool = False) -> str:
        values, *arrays = inputs
        if values.op == "broadcast_to" and not values.inputs[0].shape and values not in self.name:
            values = values.inputs[0]  # only a number: np.add.at misreads a smaller array
        key, value = step.params["key"], self._text(values).code
        where = spelling.index(key, [self._text(array) for array in arrays])
        if into_zeros and _never_repeats(arrays):
            return f"{{}}[{where}] = {value}"
        return f"np.add.at({{}}, np.s_[{where}], {value})"

    def _outputs(self) -> list[str]:
        """Each output in memory of its own: never an argument's, a constant's or another's."""
        codes, given = [], set[Step]()
        for step in self.program.outputs:
            owner, text = self.owner[step], self._text(step)
            is_own = _is_whole(step) and owner not in given
            given.add(owner)
            if step.shape or self.on_device:
                codes.append(text.code if is_own else f"{text.within(ATOM)}.copy()")
            else:
                codes.append(f"{text.code}[()]" if step.op == "scatter_add" else text.code)
        return codes

    def _result(self, tree: Any, outputs: Any) -> str:
        if isinstance(tree, Node):
            return str(next(outputs))
        if isinstance(tree, dict):
            pairs = (f"{self._literal(k)}: {self._result(v, outputs)}" for k, v in tree.items())
            return "{" + ", ".join(pairs) + "}"
        if not isinstance(tree, tuple | list):
            return self._literal(tree)
        items = ", ".join(self._result(item, outputs) for item in tree)
        if hasattr(tree, "_fields"):
            return f"{self.names.of(type(tree), type(tree).__name__)}({items})"
        return f"[{items}]" if isinstance(tree, list) else f"({items}{',' * (len(tree) == 1)})"

    def _literal(self, value: Any) -> str:
        is_simple = value is None or type(value) in (bool, int, str)
        return repr(value) if is_simple else self.names.of(value, "static")


def _is_whole(step: Step) -> bool:
    """Whether a step is a new array, or a rearrangement of all of one."""
    while step.op in ("transpose", "reshape"):
        step = step.inputs[0]
    return _is_fresh(step)


def _never_repeats(arrays: list[Step]) -> bool:
    """Whether no position can come twice: one index array is known to differ everywhere."""
    if all(array.dtype == bool for array in arrays) and len(arrays) <= 1:
        return True
    if any(array.dtype == bool for array in arrays):
        return False
    whole = np.broadcast_shapes(*(array.shape for array in arrays))
    known = (x.known for x in arrays if x.known is not None and x.shape == whole)
    return any((values >= 0).all() and np.unique(values).size == values.size for values in known)
