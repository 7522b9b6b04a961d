"""Processor instructions that Numba does not offer by name. Call them from kernels only."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def load_word(typing: Any, text: Any, position: Any) -> Any:
    """The eight bytes at a position as one little-endian integer. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _WORD.as_pointer()), align=1)

    return types.int64(text, types.int64), generate


def _prefetch(context: Any, builder: Any, pointer: Any) -> Any:
    integer = cgutils.int32_t
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, integer, integer, integer])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for_reading, every_level, as_data = integer(0), integer(3), integer(1)
    builder.call(function, [pointer, for_reading, every_level, as_data])
    return context.get_dummy_value()


@intrinsic
def prefetch(typing: Any, array: Any, flat_index: Any) -> Any:
    """Start loading an element into the cache. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return _prefetch(context, builder, builder.bitcast(address, cgutils.voidptr_t))

    return types.void(array, types.int64), generate


@intrinsic
def prefetch_at(typing: Any, address: Any) -> Any:
    """The same for an address, which need not be valid."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _prefetch(context, builder, builder.inttoptr(arguments[0], cgutils.voidptr_t))

    return types.void(types.int64), generate


@intrinsic
def folded_product(typing: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, combined: every input bit stirs every output bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.trunc(builder.lshr(product, wide(64)), _WORD)
        return builder.xor(high, builder.trunc(product, _WORD))

    return types.int64(types.int64, types.int64), generate


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The number of zero bits below the lowest one; 64 for zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def borrow(typing: Any, array: Any, start: Any, length: Any) -> Any:
    """`array[start : start + length]`, unchecked, and valid only while `array` is alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = context.make_array(array)(context, builder)
        size = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        data = _address(context, builder, signature, arguments)
        context.populate_array(
            part, data=data, shape=[arguments[2]], strides=[size], itemsize=size, meminfo=None
        )
        return part._getvalue()

    return array(array, types.int64, types.int64), generate


def _loader(scalar: Any) -> Any:
    @intrinsic
    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer = context.get_value_type(scalar).as_pointer()
            return builder.load(builder.inttoptr(arguments[0], pointer))

        return scalar(types.int64), generate

    return load


int_at = _loader(types.int32)
float_at = _loader(types.float64)
