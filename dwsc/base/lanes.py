"""A numba type for 16 float32 (or float64) values that move and compute as one.

LLVM maps it to whatever vector registers the CPU has. Every lane takes the same instructions, so a
voxel's arithmetic never depends on its place in a loop.

Arrays must be C-contiguous, and a position counts elements from the array's start. Like any index
in a kernel, it is checked only under NUMBA_BOUNDSCHECK=1.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from dwsc.base.compiled import CHECKS_BOUNDS, kernel

LANES = 16
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)


def aligned_empty(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no load of its whole lanes straddles two."""
    spare: np.ndarray = np.empty(math.prod(shape) + LANES, dtype)
    first = -spare.__array_interface__["data"][0] // spare.itemsize % LANES
    return spare[first : first - LANES].reshape(shape)


def in_lanes(values: np.ndarray) -> np.ndarray:
    """Rearrange (..., n) as (groups, ..., LANES), with zeros after the last value."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)])
    grouped = np.moveaxis(padded.reshape(*values.shape[:-1], -1, LANES), -2, 0)
    lanes = aligned_empty(*grouped.shape)
    lanes[:] = grouped
    return lanes


class _LanesType(types.Type):
    def __init__(self, dtype: types.Float, element: ir.Type) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype
        self.vector = ir.VectorType(element, LANES)


_lanes = _LanesType(types.float32, ir.FloatType())
_doubles = _LanesType(types.float64, ir.DoubleType())


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


def _widened(declared: types.Type, operands: Iterable[types.Type]) -> types.Type:
    """Lanes are float64 where an array or lanes among the operands are."""
    double = any(getattr(operand, "dtype", None) == types.float64 for operand in operands)
    return _doubles if declared is _lanes and double else declared


def _instruction(result: types.Type, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *operands)`, which writes LLVM instructions, callable from kernels.

    The other arguments declare its types. An array must be the first operand and a position the
    second: `emit` gets the address of that element in their place.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> ir.Value:
            kinds = signature.args[0]
            values = cgutils.unpack_tuple(builder, packed[0])
            operands = []
            for value, kind, declared in zip(values, kinds, parameters, strict=True):
                if declared is types.Array:
                    operands.append(context.make_array(kind)(context, builder, value))
                else:
                    operands.append(context.cast(builder, value, kind, _widened(declared, kinds)))
            if parameters[0] is types.Array:
                operands[:2] = [_address(context, builder, *operands[:2])]
            value = emit(builder, *operands)
            return context.get_dummy_value() if result is types.none else value

        def typed(_context: Any, *kinds: types.Type) -> Any:
            return _widened(result, kinds)(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return define


def _address(context: Any, builder: ir.IRBuilder, array: Any, position: ir.Value) -> ir.Value:
    """A pointer to the first of 16 elements."""
    if CHECKS_BOUNDS:
        last = builder.add(position, position.type(LANES - 1))
        for index in (position, last):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [position])


@_instruction(_lanes, types.Array, types.intp)
def load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """`load(array, position)` gives the 16 values that start there."""
    vector = ir.VectorType(address.type.pointee, LANES)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4, typ=vector)


@_instruction(types.none, types.Array, types.intp, _lanes)
def store(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """`store(array, position, lanes)` writes 16 values from there on."""
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


@_instruction(types.none, types.Array, types.intp, _lanes)
def store_bytes(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """Like `store`, for whole numbers from 0 to 255 and a uint8 array."""
    narrow = builder.trunc(builder.fptosi(value, _INTEGERS), _BYTES)
    builder.store(narrow, builder.bitcast(address, _BYTES.as_pointer()), align=1)


def _repeat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


#: The same value in every lane.
splat = _instruction(_lanes, types.float32)(_repeat)
splat_double = _instruction(_doubles, types.float64)(_repeat)


@_instruction(_lanes, _lanes, _lanes, _lanes)
def multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, addend: ir.Value) -> ir.Value:
    """a * b + addend, in one instruction where the CPU has one."""
    name = f"llvm.fmuladd.v{LANES}{a.type.element.intrinsic_name}"
    kind = ir.FunctionType(a.type, [a.type] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(fused, [a, b, addend])


@_instruction(_lanes, _lanes, _lanes, _lanes, _lanes)
def where_above(
    builder: ir.IRBuilder,
    value: ir.Value,
    threshold: ir.Value,
    above: ir.Value,
    otherwise: ir.Value,
) -> ir.Value:
    """`np.where(value > threshold, above, otherwise)`."""
    return builder.select(builder.fcmp_ordered(">", value, threshold), above, otherwise)


def _define_operators(emit: Callable[..., ir.Value], *operators: Callable[..., Any]) -> None:
    """Let kernels apply Python's `operators` to two lanes of one type."""
    instruction = _instruction(_lanes, _lanes, _lanes)(emit)

    def apply(a: Any, b: Any) -> Any:
        return instruction(a, b)

    def implementation(a: Any, b: Any) -> Any:
        return apply if a == b and isinstance(a, _LanesType) else None

    for symbol in operators:
        overload(symbol)(implementation)


_define_operators(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define_operators(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define_operators(ir.IRBuilder.fmul, operator.mul, operator.imul)


@kernel
def into_lanes(signals: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Transpose 16 signals into `rows` (samples, LANES). Spare lanes repeat the last signal."""
    length = signals.shape[1]
    tile = 8  # samples that are copied from one signal at a time, which stay in the cache
    whole = length - length % tile
    for start in range(0, whole, tile):
        for lane in range(LANES):
            signal = np.uintp(min(first + lane, len(signals) - 1))
            for i in range(tile):
                rows[np.uintp(start + i), lane] = signals[signal, np.uintp(start + i)]
    for i in range(whole, length):
        for lane in range(LANES):
            rows[i, lane] = signals[min(first + lane, len(signals) - 1), i]
