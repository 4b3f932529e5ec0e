"""Single operations for kernels, which numba lacks or would not turn into vector instructions."""

import functools
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from imgmetrics._engine.numba_internals import Kernel


def _extremum(comparison: str, float_instruction: str) -> Kernel:
    """Make a minimum or maximum that vectorises. Its result is arbitrary if it is given NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = arguments
        if isinstance(first.type, ir.IntType):
            holds = builder.icmp_signed if signature.return_type.signed else builder.icmp_unsigned
            return builder.select(holds(comparison, first, second), first, second)
        prototype = ir.FunctionType(first.type, [first.type, first.type])
        instruction = builder.module.declare_intrinsic(float_instruction, [first.type], prototype)
        return builder.call(instruction, arguments, fastmath=("nnan", "nsz"))

    def extremum(typing_context: Any, first: Any, second: Any) -> Any:
        return first(first, first), generate

    declared: Kernel = intrinsic(extremum)
    return declared


smaller = _extremum("<", "llvm.minnum")
larger = _extremum(">", "llvm.maxnum")


def _item_at(typing_context: Any, array: Any, offset: Any) -> Any:
    """Read the item that lies `offset` items from an array's first, whatever its strides."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(start, [arguments[1]], inbounds=True)
        if array.dtype.bitwidth < 32:
            return builder.load(address)
        # Wider loads would become gather instructions, which defeat the prefetcher and take five times
        # as long. An unordered atomic load is a plain one that the vectoriser leaves alone.
        return builder.load_atomic(address, "unordered", array.dtype.bitwidth // 8)

    return array.dtype(array, numba.intp), generate


item_at: Kernel = intrinsic(_item_at)


def _either(typing_context: Any, condition: Any, first: Any, second: Any) -> Any:
    """Choose between two values without a branch, into which the compiler would move their loads."""
    return first(numba.boolean, first, first), lambda context, builder, signature, arguments: builder.select(
        *arguments
    )


either: Kernel = intrinsic(_either)


def can_widen_halves() -> bool:
    """Without an instruction for it, the compiler would call a library that numba does not link."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return "+f16c" in features or triple.startswith(("aarch64", "arm64"))


def _from_half(typing_context: Any, bits: Any) -> Any:
    """Read 16 bits as a float16, a type that numba does not have."""
    return numba.float32(numba.uint16), lambda context, builder, signature, arguments: builder.fpext(
        builder.bitcast(arguments[0], ir.HalfType()), ir.FloatType()
    )


from_half: Kernel = intrinsic(_from_half)


def _narrow(instruction: str) -> Kernel:
    """Make integer arithmetic that keeps its type. numba widens to 64 bits, which halves a vector."""

    def operate(typing_context: Any, first: Any, second: Any) -> Any:
        return first(first, first), lambda context, builder, signature, arguments: getattr(
            builder, instruction
        )(*arguments)

    declared: Kernel = intrinsic(operate)
    return declared


plus, minus, times, both = map(_narrow, ("add", "sub", "mul", "and_"))


VECTOR_BYTES = 32


def _squared_distance(typing_context: Any, first: Any, second: Any, vectors: Any) -> Any:
    """Sum the squared differences of the first `vectors` × `VECTOR_BYTES` bytes of two arrays, in int32.

    Processors can multiply 16-bit numbers and add neighbouring products in one instruction. The compiler
    uses only half of its width, unless the loop is written in whole vectors.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        of_bytes, of_pairs = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
        of_squares, of_sums = ir.VectorType(word, 16), ir.VectorType(word, 8)
        sums = cgutils.alloca_once_value(builder, of_sums(None))

        def vector_at(side: int, index: Any) -> Any:
            start = context.make_array(signature.args[side])(context, builder, arguments[side]).data
            address = builder.gep(start, [builder.mul(index, index.type(VECTOR_BYTES))])
            return builder.load(builder.bitcast(address, of_bytes.as_pointer()), align=1)

        def squared_in_pairs(errors: Any) -> Any:
            squares = builder.mul(*[builder.zext(errors, of_squares)] * 2)
            halves = (builder.shuffle_vector(squares, squares, of_sums([*range(at, 16, 2)])) for at in (0, 1))
            return builder.add(*halves)

        with cgutils.for_range(builder, arguments[2]) as loop:
            x, y = vector_at(0, loop.index), vector_at(1, loop.index)
            is_above = builder.icmp_unsigned(">", x, y)
            sizes = builder.sub(builder.select(is_above, x, y), builder.select(is_above, y, x))
            pairs = builder.bitcast(sizes, of_pairs)  # a mask and a shift part them faster than a shuffle
            low, high = builder.and_(pairs, of_pairs([255] * 16)), builder.lshr(pairs, of_pairs([8] * 16))
            both_sums = builder.add(squared_in_pairs(low), squared_in_pairs(high))
            builder.store(builder.add(builder.load(sums), both_sums), sums)
        lanes = builder.load(sums)
        return functools.reduce(builder.add, (builder.extract_element(lanes, word(at)) for at in range(8)))

    return numba.int32(first, second, numba.intp), generate


squared_distance: Kernel = intrinsic(_squared_distance)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Ask for an item's cache line ahead of its use. An index outside the array is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        address = builder.bitcast(builder.gep(start, [arguments[1]]), pointer)
        prototype = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [pointer], prototype)
        builder.call(instruction, [address, word(0), word(2), word(1)])  # to read data, into the outer caches
        return context.get_dummy_value()

    return numba.void(array, numba.intp), generate


prefetch: Kernel = intrinsic(_prefetch)
