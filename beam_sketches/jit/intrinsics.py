"""Instructions that kernels need and numba does not offer. LLVM compiles them for any CPU."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(_: Any, word: Any) -> Any:
    """How many of a word's lowest bits are 0; 64 for the word 0."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.uint64(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_bytes(_: Any, target: Any, source: Any, size: Any) -> Any:
    """Copy bytes between addresses. The two ranges must not overlap."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, target, source, arguments[2], 1)

    return types.void(types.uint64, types.uint64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy16(_: Any, target: Any, source: Any) -> Any:
    """Copy 16 bytes between addresses, as one unaligned load and one store."""

    def generate(context: Any, builder: Any, _: Any, addresses: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in addresses)
        cgutils.raw_memcpy(builder, target, source, context.get_constant(types.intp, 16), 1)

    return types.void(types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def word_at(_: Any, address: Any) -> Any:
    """The 8 bytes at an address, which need not be aligned."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _WORD.as_pointer()), align=1)

    return types.uint64(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def interleave(_: Any) -> Any:
    """As the last statement of a loop, this hints to LLVM that it should work on four vectors at once.

    A hash is one long chain of instructions that wait for each other. LLVM leaves it to the CPU to overlap
    such turns of a loop, but they are longer than the CPU looks ahead.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        # LLVM reads hints from the jump back to the loop's top, which numba has yet to write.
        def branch(top: Any) -> Any:
            del builder.branch
            module, jump = builder.module, builder.branch(top)
            loop = ir.MDValue(module, [], name=str(len(module.metadata)))
            loop.operands = loop, module.add_metadata(["llvm.loop.interleave.count", cgutils.int32_t(4)])
            jump.set_metadata("llvm.loop", loop)
            return jump

        builder.branch = branch

    return types.void(), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, address: Any) -> Any:
    """Ask for the cache line at an address. It cannot fault."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]  # The line is data, to be read, and goes into L2.
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(hint.type for hint in hints)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [pointer, *hints])

    return types.void(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def which_below(_: Any, address: Any, limit: Any) -> Any:
    """A bit for each of the 64 words at an address: whether it is below the limit."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        below = builder.icmp_unsigned("<", _load(builder, arguments[0], 64), _repeat(builder, arguments[1], 64))
        return builder.bitcast(below, _WORD)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def which_equal(_: Any, address: Any, byte: Any) -> Any:
    """A bit for each of the 64 bytes at an address: whether it is this byte."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        wanted = _repeat(builder, arguments[1], 64)
        return builder.bitcast(builder.icmp_unsigned("==", _load(builder, arguments[0], 64, _BYTE), wanted), _WORD)

    return types.uint64(types.uint64, types.uint8), generate


@intrinsic  # type: ignore[untyped-decorator]
def which_shared(_: Any, ours: Any, theirs: Any) -> Any:
    """A bit for each of the 8 words at one address: whether it is among the 8 at the other."""

    def generate(context: Any, builder: Any, _: Any, addresses: Any) -> Any:
        words = _load(builder, addresses[0], 8)
        found = ir.VectorType(ir.IntType(1), 8)(None)
        for i in range(8):
            other = builder.load(builder.inttoptr(builder.add(addresses[1], _WORD(8 * i)), _WORD.as_pointer()), align=1)
            found = builder.or_(found, builder.icmp_unsigned("==", words, _repeat(builder, other, 8)))
        return builder.zext(builder.bitcast(found, ir.IntType(8)), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def multiply256(_: Any, a: Any, b: Any) -> Any:
    """The product mod 2^256 of two numbers of four words each, lowest first."""
    wide = ir.IntType(256)

    def generate(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        def joined(factor: Any) -> Any:
            words = enumerate(cgutils.unpack_tuple(builder, factor))
            return functools.reduce(builder.or_, (builder.shl(builder.zext(w, wide), wide(64 * i)) for i, w in words))

        product = builder.mul(*map(joined, factors))
        words = [builder.trunc(builder.lshr(product, wide(64 * i)), _WORD) for i in range(4)]
        return context.make_tuple(builder, signature.return_type, words)

    four = types.UniTuple(types.uint64, 4)
    return four(four, four), generate


def _load(builder: Any, address: Any, count: int, element: Any = _WORD) -> Any:
    return builder.load(builder.inttoptr(address, ir.VectorType(element, count).as_pointer()), align=1)


def _repeat(builder: Any, word: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(word.type, count)(ir.Undefined), word, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, count)(None))
