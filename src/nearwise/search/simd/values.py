"""Numbers, vectors and pointers whose operators emit LLVM instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

INT, INT32, SINGLE, DOUBLE = ir.IntType(64), ir.IntType(32), ir.FloatType(), ir.DoubleType()

BUILDER: ContextVar[Any] = ContextVar("builder")  # of the kernel that is being compiled


_CHOSEN = numba.config.CPU_FEATURES
FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")


def _register_file() -> tuple[int, int]:
    if "+avx512f" in FEATURES:
        return 64, 32
    if "+avx" in FEATURES:
        return 32, 16
    return 16, 32 if "+neon" in FEATURES else 16


REGISTER_BYTES, REGISTERS = _register_file()
# The width of a tile of sums. Six rows of it fill three quarters of the registers.
TILE_VECTORS = REGISTERS // 8

# How many float64s ahead to prefetch in a long read: the processor itself stops at every page.
PREFETCH_AHEAD = 512


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[Value, Operand], Value]:
    def operate(left: Value, right: Operand) -> Value:
        emit = getattr(BUILDER.get(), on_integers if left.is_integer else on_floats)
        return Value(emit(left.raw, left.like(right).raw))

    return operate


def _comparison(sign: str) -> Callable[[Value, Operand], Value]:
    def compare(left: Value, right: Operand) -> Value:
        # Python may swap the sides, so the type is a vector's if there is one, else the wider.
        if isinstance(right, Value) and (right.lanes, _bits(right.element)) > (
            left.lanes,
            _bits(left.element),
        ):
            left = right.like(left)
        emit = BUILDER.get().icmp_signed if left.is_integer else BUILDER.get().fcmp_ordered
        return Value(emit(sign, left.raw, left.like(right).raw))

    return compare


class Value:
    """A number or a vector. The right side of an operator takes the type and lanes of the left."""

    def __init__(self, raw: Any) -> None:
        self._raw, self.type = raw, raw.type
        self.lanes: int = raw.type.count if isinstance(raw.type, ir.VectorType) else 0
        self.element = raw.type.element if self.lanes else raw.type
        self.is_integer = isinstance(self.element, ir.IntType)

    @property
    def raw(self) -> Any:
        return self._raw

    @property
    def limits(self) -> np.finfo[Any]:
        """Of its floating-point type."""
        return np.finfo(f"float{_bits(self.element)}")

    __add__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub", "fsub")
    __mul__ = _arithmetic("mul", "fmul")
    __truediv__ = _arithmetic("", "fdiv")
    __floordiv__ = _arithmetic("sdiv")  # rounds towards zero
    __mod__ = _arithmetic("srem")
    __and__ = _arithmetic("and_")
    __or__ = _arithmetic("or_")
    __xor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")

    def __bool__(self) -> bool:
        raise TypeError("This is known only when the kernel runs: use when() or where().")

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.call("fabs")

    def like(self, other: Operand) -> Value:
        """`other`, with the type and the lanes of this value."""
        # A float begins as a double, since Python refuses to pack one too large for a float32.
        kind = DOUBLE if isinstance(other, float) else self.element
        given = other if isinstance(other, Value) else Value(ir.Constant(kind, other))
        given = given.to(self.element)
        return given.broadcast(self.lanes) if self.lanes and not given.lanes else given

    def to(self, element: Any) -> Value:
        """Converted to another type of number. True becomes 1."""
        if element == self.element:
            return self
        wider = _bits(element) > _bits(self.element)
        if isinstance(element, ir.IntType):
            name = ("zext" if wider else "trunc") if self.is_integer else "fptosi"
        else:
            name = "sitofp" if self.is_integer else ("fpext" if wider else "fptrunc")
        return Value(getattr(BUILDER.get(), name)(self.raw, self._shaped(element)))

    def bitcast(self, element: Any) -> Value:
        return Value(BUILDER.get().bitcast(self.raw, self._shaped(element)))

    def _shaped(self, element: Any) -> Any:
        return ir.VectorType(element, self.lanes) if self.lanes else element

    def where(self, condition: Value, otherwise: Operand) -> Value:
        """It never becomes a branch, which would be mispredicted where the choice is irregular."""
        builder = BUILDER.get()
        chosen = builder.select(condition.raw, self.raw, self.like(otherwise).raw)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return Value(chosen)

    def min(self, other: Operand) -> Value:
        """The smaller; `other` where either is NaN."""
        return self.where(self < other, other)

    def max(self, other: Operand) -> Value:
        """The larger; `other` where either is NaN."""
        return self.where(self > other, other)

    def fma(self, factor: Operand, addend: Operand) -> Value:
        """A fused multiply-add, where the processor has one."""
        return self.call("fmuladd", self.like(factor), self.like(addend))

    def call(self, name: str, *others: Value) -> Value:
        """One of LLVM's own functions whose result has this value's type."""
        arguments = [value.raw for value in (self, *others)]
        return call_llvm(f"{name}.{_suffix(self.type)}", self.type, arguments)

    def atan2(self, other: Value) -> Value:
        """Of two float64 numbers, by the C library."""
        return _call("atan2", DOUBLE, [self.raw, other.raw])

    def broadcast(self, lanes: int) -> Value:
        empty = ir.Constant(ir.VectorType(self.type, lanes), ir.Undefined)
        return Value(BUILDER.get().insert_element(empty, self.raw, INT32(0))).shuffle([0] * lanes)

    def arange(self, lanes: int) -> Value:
        """This whole number plus 0, 1, 2..., in 32 bits."""
        return Value(ir.Constant(ir.VectorType(INT32, lanes), list(range(lanes)))) + self

    def shuffle(self, lanes: Iterable[int], more: Value | None = None) -> Value:
        """These lanes, numbered through this vector and then through `more`."""
        numbers, second = list(lanes), self if more is None else more
        chosen = ir.Constant(ir.VectorType(INT32, len(numbers)), numbers)
        return Value(BUILDER.get().shuffle_vector(self.raw, second.raw, chosen))

    def reduce(self, combine: Callable[[Value, Value], Value]) -> Value:
        """The lanes combined by halves, an order that is the same on every processor."""
        if self.lanes == 1:
            return Value(BUILDER.get().extract_element(self.raw, INT32(0)))
        half = self.lanes // 2
        return combine(self.shuffle(range(half)), self.shuffle(range(half, 2 * half))).reduce(
            combine
        )

    def to_bits(self) -> Value:
        """The result of a comparison as a whole number, a bit per lane."""
        return Value(BUILDER.get().bitcast(self.raw, ir.IntType(self.lanes))).to(INT)

    def to_mask(self, lanes: int) -> Value:
        """The reverse of `to_bits`."""
        flags = ir.VectorType(ir.IntType(1), lanes)
        return Value(BUILDER.get().bitcast(self.to(ir.IntType(lanes)).raw, flags))

    def lowest_bit(self) -> Value:
        """The position of a whole number's lowest 1."""
        return ((self - 1) & ~self).call("ctpop")

    def count(self) -> Value:
        """The number of lanes in which a comparison holds."""
        return self.to_bits().call("ctpop")


Operand: TypeAlias = Value | float


def constant(number: Operand) -> Value:
    if isinstance(number, Value):
        return number
    kind = {bool: ir.IntType(1), int: INT}.get(type(number), DOUBLE)
    return Value(ir.Constant(kind, number))


class Pointer:
    """An address in an array, indexed as if the array were flat. Nothing checks the bounds.

    `array[i]` is one number. `array[i, mask]` is the vector that starts at i, of which only the
    mask's lanes are read or written; the others read as 0.
    """

    def __init__(self, raw: Any, shape: tuple[Value, ...] = ()) -> None:
        self.raw, self.shape, self.element = raw, shape, raw.type.pointee
        self.lanes = REGISTER_BYTES * 8 // _bits(self.element)  # the elements that fill a register

    def __add__(self, offset: Operand) -> Pointer:
        return Pointer(BUILDER.get().gep(self.raw, [constant(offset).raw]))

    def __getitem__(self, where: Operand | tuple[Operand, Value]) -> Value:
        if isinstance(where, tuple):
            zeros = self.full(0, where[1].lanes)
            arguments = [(self + where[0])._of(zeros.type), INT32(1), where[1].raw, zeros.raw]
            return call_llvm(f"masked.load.{_suffix(zeros.type)}.p0", zeros.type, arguments)
        # Integers are widened to 64 bits, so that no offset made from them overflows.
        loaded = Value(BUILDER.get().load((self + where).raw))
        return Value(BUILDER.get().sext(loaded.raw, INT)) if loaded.is_integer else loaded

    def __setitem__(self, where: Operand | tuple[Operand, Value], value: Operand) -> None:
        given = constant(value).to(self.element)
        if isinstance(where, tuple):
            arguments = [given.raw, (self + where[0])._of(given.type), INT32(1), where[1].raw]
            call_llvm(f"masked.store.{_suffix(given.type)}.p0", ir.VoidType(), arguments)
        else:
            BUILDER.get().store(given.raw, (self + where)._of(given.type), align=1)

    def where(self, condition: Value, otherwise: Pointer) -> Pointer:
        return Pointer(BUILDER.get().select(condition.raw, self.raw, otherwise.raw))

    def _of(self, kind: Any) -> Any:
        return BUILDER.get().bitcast(self.raw, kind.as_pointer())

    def full(self, number: Operand, lanes: int = 0) -> Value:
        """A vector of this array's type, with one number in every lane."""
        return constant(number).to(self.element).broadcast(lanes or self.lanes)

    def load(self, lanes: int = 0) -> Value:
        vector = ir.VectorType(self.element, lanes or self.lanes)
        return Value(BUILDER.get().load(self._of(vector), align=1))

    def compress_store(self, mask: Value, value: Value) -> None:
        """Store the mask's lanes side by side, and garbage after them up to a whole vector."""
        packed, builder = ir.Constant(value.type, ir.Undefined), BUILDER.get()
        if REGISTER_BYTES == 64:
            self[0] = value.call("experimental.vector.compress", mask, Value(packed))
            return
        row = _packing_table(value.lanes) + mask.to_bits() * value.lanes
        sources, given = row.load(value.lanes).to(INT32).raw, value.raw
        for lane in map(INT32, range(value.lanes)):  # LLVM sees one permutation in this
            moved = builder.extract_element(given, builder.extract_element(sources, lane))
            packed = builder.insert_element(packed, moved, lane)
        self[0] = Value(packed)

    def prefetch(self) -> None:
        call_llvm("prefetch.p0", ir.VoidType(), [self._of(ir.IntType(8)), *map(INT32, (0, 2, 1))])


def call_llvm(name: str, result: Any, arguments: list[Any]) -> Value:
    return _call(f"llvm.{name}", result, arguments)


def _call(name: str, result: Any, arguments: list[Any]) -> Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(BUILDER.get().module, signature, name)
    return Value(BUILDER.get().call(function, arguments))


def _packing_table(lanes: int) -> Pointer:
    """For each set of lanes, written as bits: their numbers, then zeros."""
    builder, name = BUILDER.get(), f"packing{lanes}"
    if name not in builder.module.globals:
        rows = ([lane for lane in range(lanes) if bits >> lane & 1] for bits in range(2**lanes))
        table = b"".join(bytes(row).ljust(lanes, b"\0") for row in rows)
        cgutils.global_constant(builder, name, cgutils.make_bytearray(table))
    return Pointer(builder.bitcast(builder.module.globals[name], ir.IntType(8).as_pointer()))


def bytes_of(element: Any) -> int:
    return _bits(element) // 8


def _bits(element: Any) -> int:
    if isinstance(element, ir.IntType):
        return int(element.width)
    return 32 if isinstance(element, ir.FloatType) else 64


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{_suffix(kind.element)}"
    return f"{'i' if isinstance(kind, ir.IntType) else 'f'}{_bits(kind)}"
