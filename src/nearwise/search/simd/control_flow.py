"""Variables, loops and branches that act when the kernel runs."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import cgutils

from nearwise.search.simd.values import BUILDER, Operand, Value, constant


class Var(Value):
    """A value that changes at run time. Each use reads it afresh; `now` keeps what it holds."""

    def __init__(self, first: Operand) -> None:
        super().__init__(constant(first).raw)
        self._slot = cgutils.alloca_once(BUILDER.get(), self.type)
        self.set(first)

    @property
    def raw(self) -> Any:
        return BUILDER.get().load(self._slot)

    def now(self) -> Value:
        return Value(self.raw)

    def set(self, new: Operand) -> None:
        BUILDER.get().store(self.like(new).raw, self._slot)

    def add(self, more: Operand) -> None:
        self.set(self + more)


@contextlib.contextmanager
def while_loop(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop."""
    builder = BUILDER.get()
    test, body, after = map(builder.append_basic_block, ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().raw, body, after)
    builder.position_at_end(body)
    yield
    # The vectors and tiles are chosen already; LLVM would only add code, and time to compile it.
    builder.branch(test).set_metadata("llvm.loop", _no_loop_optimisation(builder.module))
    builder.position_at_end(after)


def _no_loop_optimisation(module: Any) -> Any:
    hint = module.add_metadata(["llvm.loop.disable_nonforced"])
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, hint)  # LLVM knows a loop's own node by its naming itself
    return node


@contextlib.contextmanager
def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
    """A `for` loop over a rising range."""
    index, end = Var(start), Value(constant(stop).raw)
    with while_loop(lambda: index < end):
        yield index.now()
        index.add(step)


@contextlib.contextmanager
def vector_loop(length: Value, lanes: int) -> Iterator[tuple[Value, Value]]:
    """Each vector's first position, and which of its lanes fall within the length."""
    with loop(0, length, lanes) as first:
        yield first, constant(0).arange(lanes) < length - first


def when(condition: Value) -> contextlib.AbstractContextManager[None]:
    return BUILDER.get().if_then(condition.raw)  # type: ignore[no-any-return]


def if_else(condition: Value) -> contextlib.AbstractContextManager[tuple[Any, Any]]:
    """Gives two contexts: for where the condition holds, and for where it does not."""
    return BUILDER.get().if_else(condition.raw)  # type: ignore[no-any-return]
