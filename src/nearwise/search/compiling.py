"""Kernels with explicit vectors, written as ordinary Python that emits their instructions.

A function under `@vector_kernel` runs once, when the kernel compiles. Its arrays arrive as
`Pointer`s, its numbers as `Value`s, and its named tuples with these as members. Each operation on
them appends an instruction. So Python's own `for` and `if` act at compile time, a list of values
is a set of registers, and every call is inlined. What is left for run time is said with `loop`,
`repeat`, `when`, `either` and `Variable`.

LLVM lowers the vectors to AVX-512, AVX2 or NEON. numba has no Python to infer types for, which
also cuts the compile time to a fraction.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from types import FunctionType
from typing import Any, TypeAlias

from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from nearwise.runtime.compiling import kernel
from nearwise.search.vectors import (
    BUILDER,
    DOUBLE,
    INT,
    INT32,
    REGISTER_BYTES,
    REGISTERS,
    Operand,
    Pointer,
    Value,
    bytes_of,
    constant,
)

__all__ = [
    "AHEAD", "DOUBLE", "INT", "INT32", "REGISTERS", "REGISTER_BYTES", "Fields", "Operand",
    "Pointer", "Value", "Variable", "constant", "either", "loop", "repeat", "scratch", "typed_by",
    "vector_kernel", "vector_loop", "when",
]  # fmt: skip

# How many float64s ahead to prefetch in a long read: the processor itself stops at every page.
AHEAD = 512

# A named tuple as a kernel sees it.
Fields: TypeAlias = Any

# numba's allocator, and what the kernel that is being compiled has taken from it.
_MEMORY: ContextVar[tuple[Any, list[Any]]] = ContextVar("memory")


class Variable(Value):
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
def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop."""
    builder = BUILDER.get()
    test, body, after = map(builder.append_basic_block, ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().raw, body, after)
    builder.position_at_end(body)
    yield
    # The vectors and tiles are chosen already; LLVM would only add code, and time to compile it.
    builder.branch(test).set_metadata("llvm.loop", _leave_as_written(builder.module))
    builder.position_at_end(after)


def _leave_as_written(module: Any) -> Any:
    hint = module.add_metadata(["llvm.loop.disable_nonforced"])
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, hint)  # LLVM knows a loop's own node by its naming itself
    return node


@contextlib.contextmanager
def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
    """A `for` loop over a rising range."""
    index, end = Variable(start), Value(constant(stop).raw)
    with repeat(lambda: index < end):
        yield index.now()
        index.add(step)


@contextlib.contextmanager
def vector_loop(length: Value, lanes: int) -> Iterator[tuple[Value, Value]]:
    """Each vector's first position, and which of its lanes fall within the length."""
    with loop(0, length, lanes) as first:
        yield first, constant(0).counting(lanes) < length - first


def when(condition: Value) -> contextlib.AbstractContextManager[None]:
    return BUILDER.get().if_then(condition.raw)  # type: ignore[no-any-return]


def either(condition: Value) -> contextlib.AbstractContextManager[tuple[Any, Any]]:
    """Gives two contexts: for where the condition holds, and for where it does not."""
    return BUILDER.get().if_else(condition.raw)  # type: ignore[no-any-return]


def scratch(element: Any, *shape: Operand) -> Pointer:
    """An empty array that starts on a cache line, and is freed when the kernel ends.

    Ask for it outside any loop or branch. It costs a tenth of one made in Python and passed in.
    """
    (allocator, taken), builder, sizes = _MEMORY.get(), BUILDER.get(), tuple(map(constant, shape))
    size = functools.reduce(Value.__mul__, sizes) * bytes_of(element)
    taken.append(allocator.meminfo_alloc_aligned(builder, size.raw, 64))
    start = allocator.meminfo_data(builder, taken[-1])
    return Pointer(builder.bitcast(start, element.as_pointer()), sizes)


def vector_kernel(emit: Callable[..., Value | None]) -> Callable[..., int]:
    """A kernel to call from Python, on C-contiguous arrays. It may return a whole number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        BUILDER.set(builder)
        _MEMORY.set((context.nrt, []))
        result = emit(*_symbolic(context, signature.args[0], arguments[0]))
        for block in _MEMORY.get()[1]:
            context.nrt.decref(builder, types.MemInfoPointer(types.voidptr), block)
        return constant(0 if result is None else result).to(INT).raw

    def declare(typing_context: Any, arguments: Any) -> Any:
        return types.int64(arguments), lambda *given: copy_context().run(generate, *given)

    # numba's cache goes by a function's file and name, and cannot see past a closure.
    code = _calls_body.__code__.replace(
        co_filename=emit.__code__.co_filename, co_name=emit.__name__, co_qualname=emit.__name__
    )
    return kernel(FunctionType(code, {"__name__": emit.__module__, "_body": intrinsic(declare)}))


def typed_by(variant: Callable[..., object]) -> Callable[[Any], Callable[..., int]]:
    """For a kernel whose arguments' types all follow from `variant` of its first two.

    numba would inspect every argument at every call, which takes longer than one query's search.
    """

    def decorate(dispatcher: Any) -> Callable[..., int]:
        entries: dict[object, Callable[[Any], int]] = {}

        def call(*arguments: Any) -> int:
            key = variant(arguments[0], arguments[1])
            if key not in entries:
                entries[key] = dispatcher.compile((types.Tuple(list(map(_type_of, arguments))),))
            return entries[key](arguments)

        return call

    return decorate


def _type_of(argument: Any) -> Any:
    kind = typeof(argument)
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


_body: Callable[[Any], int]


def _calls_body(*arguments: Any) -> int:
    return _body(arguments)  # noqa: F821  (each kernel has its own)


def _symbolic(context: Any, kind: Any, raw: Any) -> Any:
    builder = BUILDER.get()
    if isinstance(kind, types.BaseTuple):
        members = zip(kind.types, cgutils.unpack_tuple(builder, raw), strict=True)
        values = tuple(_symbolic(context, *member) for member in members)
        return kind.instance_class(*values) if isinstance(kind, types.BaseNamedTuple) else values
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("A kernel takes only C-contiguous arrays.")
        array = context.make_array(kind)(context, builder, raw)
        return Pointer(array.data, tuple(map(Value, cgutils.unpack_tuple(builder, array.shape))))
    return Value(raw)
