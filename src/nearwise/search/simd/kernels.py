"""The bridge to numba: a function that emits instructions becomes a cached kernel."""

import functools
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from types import FunctionType
from typing import Any, TypeAlias

from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from nearwise.runtime.compiling import kernel
from nearwise.search.simd.values import BUILDER, INT, Operand, Pointer, Value, bytes_of, constant

# A named tuple as a kernel sees it.
Struct: TypeAlias = Any

# numba's allocator, and what the kernel that is being compiled has taken from it.
_MEMORY: ContextVar[tuple[Any, list[Any]]] = ContextVar("memory")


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


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """For an ordinary kernel: start loading `array[position]`, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        BUILDER.set(builder)
        (_symbolic(context, array, arguments[0]) + Value(arguments[1])).prefetch()

    return types.void(array, types.int64), lambda *given: copy_context().run(generate, *given)


def dispatch_by(variant: Callable[..., object]) -> Callable[[Any], Callable[..., int]]:
    """For a kernel whose arguments' types all follow from `variant` of its first few.

    numba would inspect every argument at every call, which takes longer than one query's search.
    """

    def decorate(dispatcher: Any) -> Callable[..., int]:
        entries: dict[object, Callable[[Any], int]] = {}
        first_few = variant.__code__.co_argcount

        def call(*arguments: Any) -> int:
            key = variant(*arguments[:first_few])
            if (entry := entries.get(key)) is None:
                signature = (types.Tuple(list(map(_type_of, arguments))),)
                entry = entries[key] = dispatcher.compile(signature)
            return entry(arguments)

        return call

    return decorate


def _type_of(argument: Any) -> Any:
    """A read-only array is served by the same code as any other."""
    if isinstance(argument, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, argument)), type(argument))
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
