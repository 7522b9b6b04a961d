"""Sixteen float32 as one value in a kernel, which Numba's own loops neither sum nor fuse."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    """The type that Numba gives such a value."""


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), order)
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def load(typing: Any, array: Any, flat_index: Any) -> Any:
    """The elements from an index on. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return _lanes(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, flat_index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, _lanes), generate


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return _shuffle(builder, first, [0] * LANES)

    return _lanes(types.float32), generate


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes, added in halves."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for half in (8, 4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [x ^ half for x in range(LANES)]))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(_lanes), generate
