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
    byte_products   sums of products of bytes, by the processor's own instruction
    selection       the k-th smallest, and filtering
    networks        the k-th smallest of many short lists at once
"""
