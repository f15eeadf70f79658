"""A numba type for 16 float32 (or float64) values that move and compute as one.

LLVM maps it to whatever vector registers the CPU has. Every lane takes the same instructions, so a voxel's
arithmetic never depends on its place in a loop. Arrays must be C-contiguous; positions count elements
from the array's start and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from dwsc.base.compiled import kernel

LANES = 16
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)


def aligned_empty(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no load of its whole lanes straddles two."""
    spare: np.ndarray = np.empty(math.prod(shape) + LANES, dtype)
    first = -spare.__array_interface__["data"][0] // spare.itemsize % LANES
    return spare[first : first - LANES].reshape(shape)


def in_lanes(values: np.ndarray) -> np.ndarray:
    """Pad the last axis with zeros to whole groups of lanes, and put the groups first: (groups, ..., LANES)."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)])
    grouped = np.moveaxis(padded.reshape(*values.shape[:-1], -1, LANES), -2, 0)
    lanes = aligned_empty(*grouped.shape)
    lanes[:] = grouped
    return lanes


class _LanesType(types.Type):
    def __init__(self, dtype: Any, element: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype, self.vector = dtype, ir.VectorType(element, LANES)


_lanes, _doubles = (
    _LanesType(types.float32, ir.FloatType()),
    _LanesType(types.float64, ir.DoubleType()),
)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _widened(wanted: Any, given: Any) -> Any:
    """Lanes are float64 where an array or lanes among the operands are."""
    double = any(getattr(operand, "dtype", None) == types.float64 for operand in given)
    return _doubles if wanted is _lanes and double else wanted


def _instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *operands)` callable from kernels. An array operand arrives as its data pointer."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            operands = [
                context.make_array(given)(context, builder, value).data
                if wanted is types.Array
                else context.cast(builder, value, given, _widened(wanted, signature.args[0]))
                for value, given, wanted in zip(
                    cgutils.unpack_tuple(builder, packed[0]),
                    signature.args[0],
                    parameters,
                    strict=True,
                )
            ]
            value = emit(builder, *operands)
            return context.get_dummy_value() if result is types.none else value

        def typed(_context: Any, *given: Any) -> Any:
            return _widened(result, given)(types.StarArgTuple.from_types(given)), generate

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return define


def _address(builder: Any, data: Any, position: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), vector.as_pointer())


@_instruction(_lanes, types.Array, types.intp)
def load(builder: Any, data: Any, position: Any) -> Any:
    vector = ir.VectorType(data.type.pointee, LANES)
    return builder.load(_address(builder, data, position, vector), align=4, typ=vector)


@_instruction(types.none, types.Array, types.intp, _lanes)
def store(builder: Any, data: Any, position: Any, value: Any) -> Any:
    builder.store(value, _address(builder, data, position, value.type), align=4)


@_instruction(types.none, types.Array, types.intp, _lanes)
def store_bytes(builder: Any, data: Any, position: Any, value: Any) -> Any:
    """Store whole numbers from 0 to 255 in a uint8 array."""
    narrow = builder.trunc(builder.fptosi(value, _INTEGERS), _BYTES)
    builder.store(narrow, _address(builder, data, position, _BYTES), align=1)


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(
        ir.VectorType(value.type, LANES)(ir.Undefined), value, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, _INTEGERS(None))


#: The same value in every lane.
splat = _instruction(_lanes, types.float32)(_repeat)
splat_double = _instruction(_doubles, types.float64)(_repeat)


@_instruction(_lanes, _lanes, _lanes, _lanes)
def multiply_add(builder: Any, a: Any, b: Any, addend: Any) -> Any:
    kind = ir.FunctionType(a.type, [a.type] * 3)
    fused = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.fmuladd.v{LANES}{a.type.element.intrinsic_name}"
    )
    return builder.call(fused, [a, b, addend])


@_instruction(_lanes, _lanes, _lanes, _lanes, _lanes)
def where_above(builder: Any, value: Any, threshold: Any, above: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, threshold), above, otherwise)


def _define_operator(symbol: Any, name: str) -> None:
    apply = _instruction(_lanes, _lanes, _lanes)(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(symbol)(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b and isinstance(a, _LanesType) else None
    )


for _symbols, _name in [("add iadd", "fadd"), ("sub isub", "fsub"), ("mul imul", "fmul")]:
    for _symbol in _symbols.split():
        _define_operator(getattr(operator, _symbol), _name)


@kernel
def into_lanes(signals: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Transpose 16 signals into `rows` (samples, LANES). Spare lanes repeat the last signal."""
    length, tile = signals.shape[1], 8
    whole = length - length % tile
    for start in range(0, whole, tile):
        for lane in range(LANES):
            signal = np.uintp(min(first + lane, len(signals) - 1))
            for i in range(tile):
                rows[np.uintp(start + i), lane] = signals[signal, np.uintp(start + i)]
    for i in range(whole, length):
        for lane in range(LANES):
            rows[i, lane] = signals[min(first + lane, len(signals) - 1), i]
