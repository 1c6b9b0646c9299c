"""Sums of products of bytes, four to each 32-bit lane, in one instruction where there is one."""

from typing import Any

from llvmlite import ir

from nearwise.search.simd.values import BUILDER, FEATURES, INT32, REGISTER_BYTES, Value, call_llvm

BYTE = ir.IntType(8)


def _instruction() -> str:
    if REGISTER_BYTES == 64 and "+avx512vnni" in FEATURES:
        return "x86.avx512.vpdpbusd.512"
    if REGISTER_BYTES == 32 and "+avxvnni" in FEATURES:
        return "x86.avx512.vpdpbusd.256"  # LLVM's name for AVX-VNNI's form too
    return "aarch64.neon.sdot.v4i32.v16i8" if "+dotprod" in FEATURES else ""


INSTRUCTION = _instruction()
# What to add to each stored byte. x86 takes one side as unsigned; Arm and the portable form do not.
STORED_OFFSET = 128 if INSTRUCTION.startswith("x86") else 0


def add_byte_products(totals: Value, stored: Value, signed: Value) -> Value:
    """Each lane of `totals`, plus the products of that lane's four bytes in the two others."""
    if INSTRUCTION.startswith("x86"):
        return call_llvm(INSTRUCTION, totals.type, [totals.raw, stored.raw, signed.raw])
    sides = [_as_bytes(stored), _as_bytes(signed)]
    if INSTRUCTION:
        return call_llvm(INSTRUCTION, totals.type, [totals.raw, *sides])
    wide = ir.VectorType(INT32, 4 * totals.lanes)
    left, right = (Value(BUILDER.get().sext(side, wide)) for side in sides)
    products = left * right
    for byte in range(4):
        totals += products.shuffle(range(byte, products.lanes, 4))
    return totals


def _as_bytes(lanes: Value) -> Any:
    return BUILDER.get().bitcast(lanes.raw, ir.VectorType(BYTE, 4 * lanes.lanes))
