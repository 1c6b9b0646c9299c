"""Explicit vector code for numba kernels, written as ordinary arithmetic.

A function under `@emitted` runs once, while its caller compiles. Its arguments are `Value`s, and
each operation on one appends an LLVM instruction. So a Python loop unrolls, a Python list of
values is a set of registers, and `loop` and `when` are the control flow left for run time. LLVM
lowers the vectors to AVX-512, AVX2 or NEON, splitting those that are wider than a register.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

# Inside a kernel: the address of an array's first element, indexed like a flat array.
Pointer: TypeAlias = Any

INT, INT32, DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()


def _register_file() -> tuple[int, int]:
    chosen = numba.config.CPU_FEATURES
    features = (get_host_cpu_features() if chosen is None else chosen).split(",")
    if "+avx512f" in features:
        return 64, 32
    if "+avx" in features:
        return 32, 16
    return 16, 32 if "+neon" in features else 16


REGISTER_BYTES, REGISTERS = _register_file()


class Value:
    """A number, a vector or a pointer in the code being emitted. Numbers spread to fit vectors."""

    def __init__(self, builder: Any, raw: Any, kind: Any = None) -> None:
        self.builder, self.raw = builder, raw
        self.kind = kind  # numba's type, for an argument

    @property
    def lanes(self) -> int:
        return int(self.raw.type.count) if isinstance(self.raw.type, ir.VectorType) else 0

    @property
    def element(self) -> Any:
        return self.raw.type.element if self.lanes else self.raw.type

    def _new(self, raw: Any) -> Value:
        return Value(self.builder, raw)

    def _shaped(self, element: Any) -> Any:
        return ir.VectorType(element, self.lanes) if self.lanes else element

    def like(self, other: Operand) -> Value:
        """`other`, with the type and the lanes of this value."""
        if not isinstance(other, Value):
            other = self._new(ir.Constant(self.element, other))
        other = other.to(self.element)
        return other.spread(self.lanes) if self.lanes and not other.lanes else other

    def to(self, element: Any) -> Value:
        """Converted to another type of number."""
        if element == self.element:
            return self
        whole = isinstance(self.element, ir.IntType), isinstance(element, ir.IntType)
        wider = _bits(element) > _bits(self.element)
        name = {
            (True, True): "zext" if wider else "trunc",
            (True, False): "sitofp",
            (False, True): "fptosi",
            (False, False): "fpext" if wider else "fptrunc",
        }[whole]
        return self._new(getattr(self.builder, name)(self.raw, self._shaped(element)))

    def spread(self, lanes: int) -> Value:
        empty = ir.Constant(ir.VectorType(self.raw.type, lanes), ir.Undefined)
        return self._new(self.builder.insert_element(empty, self.raw, INT32(0))).pick([0] * lanes)

    def pick(self, lanes: list[int]) -> Value:
        chosen = ir.Constant(ir.VectorType(INT32, len(lanes)), lanes)
        return self._new(self.builder.shuffle_vector(self.raw, self.raw, chosen))

    def lane_numbers(self, lanes: int) -> Value:
        """This whole number plus 0, 1, 2..."""
        steps = ir.Constant(ir.VectorType(self.element, lanes), list(range(lanes)))
        return self._new(steps) + self

    def _binary(self, other: Operand, on_floats: str, on_integers: str) -> Value:
        name = on_integers if isinstance(self.element, ir.IntType) else on_floats
        return self._new(getattr(self.builder, name)(self.raw, self.like(other).raw))

    def _compared(self, sign: str, other: Operand) -> Value:
        whole = isinstance(self.element, ir.IntType)
        compare = self.builder.icmp_signed if whole else self.builder.fcmp_ordered
        return self._new(compare(sign, self.raw, self.like(other).raw))

    def __add__(self, other: Operand) -> Value:
        if isinstance(self.raw.type, ir.PointerType):
            offset = other.to(INT).raw if isinstance(other, Value) else INT(other)
            return self._new(self.builder.gep(self.raw, [offset]))
        return self._binary(other, "fadd", "add")

    def __sub__(self, other: Operand) -> Value:
        return self._binary(other, "fsub", "sub")

    def __mul__(self, other: Operand) -> Value:
        return self._binary(other, "fmul", "mul")

    def __truediv__(self, other: Operand) -> Value:
        return self._binary(other, "fdiv", "sdiv")

    def __and__(self, other: Operand) -> Value:
        return self._binary(other, "", "and_")

    def __or__(self, other: Operand) -> Value:
        return self._binary(other, "", "or_")

    def __xor__(self, other: Operand) -> Value:
        return self._binary(other, "", "xor")

    def __lshift__(self, other: Operand) -> Value:
        return self._binary(other, "", "shl")

    def __rshift__(self, other: Operand) -> Value:
        return self._binary(other, "", "ashr")

    def __invert__(self) -> Value:
        return self._binary(-1, "", "xor")

    def __lt__(self, other: Operand) -> Value:
        return self._compared("<", other)

    def __le__(self, other: Operand) -> Value:
        return self._compared("<=", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compared(">", other)

    def equals(self, other: Operand) -> Value:
        return self._compared("==", other)

    def __abs__(self) -> Value:
        return self.call("fabs")

    def where(self, condition: Value, otherwise: Operand) -> Value:
        return self._new(self.builder.select(condition.raw, self.raw, self.like(otherwise).raw))

    def min(self, other: Operand) -> Value:
        """The smaller; `other` where either is NaN."""
        return self.where(self < other, other)

    def max(self, other: Operand) -> Value:
        """The larger; `other` where either is NaN."""
        return self.where(self > other, other)

    def times_plus(self, factor: Operand, addend: Operand) -> Value:
        """A fused multiply-add, where the processor has one."""
        return self.call("fmuladd", self.like(factor), self.like(addend))

    def call(self, name: str, *others: Value) -> Value:
        """One of LLVM's own functions whose result has this value's type."""
        arguments = [value.raw for value in (self, *others)]
        return self._llvm(f"{name}.{_suffix(self.raw.type)}", self.raw.type, arguments)

    def _llvm(self, name: str, result: Any, arguments: list[Any]) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self._new(self.builder.call(function, arguments))

    def reduce(self, combine: Callable[[Value, Value], Value]) -> Value:
        """The lanes combined by halves, an order that is the same on every processor."""
        if self.lanes == 1:
            return self._new(self.builder.extract_element(self.raw, INT32(0)))
        lanes, half = list(range(self.lanes)), self.lanes // 2
        return combine(self.pick(lanes[:half]), self.pick(lanes[half:])).reduce(combine)

    def bits(self) -> Value:
        """The result of a comparison as a whole number, a bit per lane."""
        return self._new(self.builder.bitcast(self.raw, ir.IntType(self.lanes))).to(INT)

    def count(self) -> Value:
        """The lanes in which a comparison holds."""
        return self.bits().call("ctpop")

    def as_flags(self, lanes: int) -> Value:
        """The reverse of `bits`."""
        flags = ir.VectorType(ir.IntType(1), lanes)
        return self._new(self.builder.bitcast(self.to(ir.IntType(lanes)).raw, flags))

    def reinterpreted(self, element: Any) -> Value:
        return self._new(self.builder.bitcast(self.raw, self._shaped(element)))

    @property
    def register_lanes(self) -> int:
        """How many of the numbers that this points to fill a register."""
        return REGISTER_BYTES * 8 // _bits(self.raw.type.pointee)

    def filled(self, number: Operand) -> Value:
        """A register full of one number, of the type that this points to."""
        zero = self._new(ir.Constant(self.raw.type.pointee, 0))
        return zero.like(number).spread(self.register_lanes)

    def __getitem__(self, offset: Operand) -> Value:
        return self._new(self.builder.load((self + offset).raw))

    def _vector_address(self, lanes: int) -> Any:
        vector = ir.VectorType(self.raw.type.pointee, lanes)
        return self.builder.bitcast(self.raw, vector.as_pointer())

    def load(self, lanes: int) -> Value:
        return self._new(self.builder.load(self._vector_address(lanes), align=1))

    def load_where(self, wanted: Value, otherwise: float) -> Value:
        """A load that does not touch the memory of the other lanes."""
        vector = ir.VectorType(self.raw.type.pointee, wanted.lanes)
        filler = ir.Constant(vector, [otherwise] * wanted.lanes)
        arguments = [self._vector_address(wanted.lanes), INT32(1), wanted.raw, filler]
        return self._llvm(f"masked.load.{_suffix(vector)}.p0", vector, arguments)

    def store(self, value: Value) -> None:
        address = self._vector_address(value.lanes) if value.lanes else self.raw
        self.builder.store(value.to(self.raw.type.pointee).raw, address, align=1)

    def store_where(self, wanted: Value, value: Value) -> None:
        vector = value.to(self.raw.type.pointee).raw
        arguments = [vector, self._vector_address(wanted.lanes), INT32(1), wanted.raw]
        self._llvm(f"masked.store.{_suffix(vector.type)}.p0", ir.VoidType(), arguments)

    def store_packed(self, wanted: Value, value: Value) -> None:
        """Store the wanted lanes side by side, and rubbish after them up to a whole vector."""
        empty = ir.Constant(value.raw.type, ir.Undefined)
        if REGISTER_BYTES == 64:
            packed = value.call("experimental.vector.compress", wanted, self._new(empty))
            self.store(packed)
            return
        row = self._new(_packing_table(self.builder, value.lanes)) + wanted.bits() * value.lanes
        sources = row.load(value.lanes).to(INT32).raw
        for lane in map(INT32, range(value.lanes)):  # LLVM sees one permutation in this
            source = self.builder.extract_element(sources, lane)
            moved = self.builder.extract_element(value.raw, source)
            empty = self.builder.insert_element(empty, moved, lane)
        self.store(self._new(empty))

    def prefetch(self) -> None:
        address = self.builder.bitcast(self.raw, ir.IntType(8).as_pointer())
        self._llvm("prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(2), INT32(1)])

    def field(self, name: str) -> Value:
        """A member of a named tuple."""
        position = self.kind.fields.index(name)
        return Value(
            self.builder, self.builder.extract_value(self.raw, position), self.kind[position]
        )


Operand: TypeAlias = Value | float


class Variable:
    """A value that changes inside a `loop` or a `when`. LLVM keeps it in registers."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        self._slot = cgutils.alloca_once(first.builder, first.raw.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


@contextlib.contextmanager
def loop(start: Operand, stop: Value, step: int = 1) -> Iterator[Value]:
    first, stride = stop.like(start).raw, stop.like(step).raw
    with cgutils.for_range_slice(stop.builder, first, stop.raw, stride) as (index, _):
        yield Value(stop.builder, index)


@contextlib.contextmanager
def either(condition: Value) -> Iterator[tuple[Any, Any]]:
    """Two contexts: for where the condition holds, and for where it does not."""
    with condition.builder.if_else(condition.raw) as branches:
        yield branches


def when(condition: Value) -> contextlib.AbstractContextManager[None]:
    return condition.builder.if_then(condition.raw)  # type: ignore[no-any-return]


def emitted(result: Any = types.void) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function of `Value`s callable from kernels. `result` is a type of numba's."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            raws = cgutils.unpack_tuple(builder, arguments[0])
            given = zip(raws, signature.args[0], strict=True)
            output = emit(*(Value(builder, raw, kind) for raw, kind in given))
            if output is None:
                return context.get_dummy_value()
            if isinstance(output, tuple):
                parts = zip(output, result, strict=True)
                members = [part.to(context.get_value_type(kind)).raw for part, kind in parts]
                return context.make_tuple(builder, result, members)
            return output.to(context.get_value_type(result)).raw

        def declare(typing_context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        declare.__name__, declare.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(declare)  # type: ignore[no-any-return]

    return decorate


@intrinsic  # type: ignore[untyped-decorator]
def raw(typing_context: Any, given: Any) -> Any:
    """An array as a pointer, or a named tuple with a pointer in place of each array.

    Pointers carry no reference count and no negative indices, which makes helpers quicker both to
    call and to compile. They are good for as long as the kernel's caller holds the arrays.
    """

    def pointer_kind(kind: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            return types.BaseTuple.from_types(list(map(pointer_kind, kind)), kind.instance_class)
        return types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind

    def convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
            converted = [convert(context, builder, *member) for member in members]
            return context.make_tuple(builder, pointer_kind(kind), converted)
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        return value

    return pointer_kind(given)(given), lambda context, builder, _, values: convert(
        context, builder, given, values[0]
    )


@intrinsic  # type: ignore[untyped-decorator]
def at(typing_context: Any, pointer: Any, offset: Any) -> Any:
    """The pointer `offset` elements further on."""
    return pointer(pointer, types.int64), lambda _, builder, __, values: builder.gep(
        values[0], [values[1]]
    )


def _packing_table(builder: Any, lanes: int) -> Any:
    """For each set of lanes, written as bits: their numbers, then zeros."""
    rows = ([lane for lane in range(lanes) if bits >> lane & 1] for bits in range(2**lanes))
    table = b"".join(bytes(row).ljust(lanes, b"\0") for row in rows)
    stored = cgutils.global_constant(builder, "packing", cgutils.make_bytearray(table))
    return builder.bitcast(stored, ir.IntType(8).as_pointer())


def _bits(element: Any) -> int:
    if isinstance(element, ir.IntType):
        return int(element.width)
    return 32 if isinstance(element, ir.FloatType) else 64


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{_suffix(kind.element)}"
    return f"{'i' if isinstance(kind, ir.IntType) else 'f'}{_bits(kind)}"
