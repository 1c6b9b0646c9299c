"""Kernels with explicit vectors, written as ordinary Python that emits LLVM instructions.

This is for the hot loops that numba does not vectorise. Write anything else in numpy, or as an
ordinary `nearwise.runtime.compiling.kernel`.

    @vector_kernel
    def double(values: Pointer) -> None:
        with vector_loop(values.shape[0], values.lanes) as (first, inside):
            values[first, inside] = values[first, inside] * 2

The function runs once, when the kernel compiles. Its arrays arrive as `Pointer`s, its numbers as
`Value`s, and its named tuples with these as members. Each operation on them appends an instruction.
So Python's own `for` and `if` act at compile time, a list of values is a set of registers, and
every call is inlined. What is left for run time is said with `loop`, `while_loop`, `when`,
`if_else` and `Var`. LLVM lowers the vectors to AVX-512, AVX2 or NEON.

    values          numbers, vectors and pointers
    control_flow    variables, loops and branches
    kernels         the bridge to numba
    routines        copying, products, transposing, logarithms
    selection       the k-th smallest, and filtering
"""

from nearwise.search.simd.control_flow import Var, if_else, loop, vector_loop, when, while_loop
from nearwise.search.simd.kernels import Struct, dispatch_by, prefetch, scratch, vector_kernel
from nearwise.search.simd.values import DOUBLE, INT, INT32, Operand, Pointer, Value, constant

__all__ = [
    "DOUBLE", "INT", "INT32", "Operand", "Pointer", "Struct", "Value", "Var", "constant",
    "dispatch_by", "if_else", "loop", "prefetch", "scratch", "vector_kernel", "vector_loop",
    "when", "while_loop",
]  # fmt: skip
