"""Explicit SIMD for Numba.

Numba's vectoriser does not keep a block of results in registers, which is all that makes a matrix
product or an FFT fast. `@block` turns a Python function over `Vector`s into straight-line code
inside the Numba function that calls it. Python loops and recursion in it are unrolled.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
"""Floats in a register of the processor that Numba compiles for."""

_FLOAT, _INDEX, _INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_FUSE = ("contract",)


@dataclass(frozen=True)
class Vector:
    """`LANES` floats. A product fuses with the sum that it feeds."""

    builder: Any
    value: Any

    def _apply(self, operation: Any, other: "Vector | float") -> "Vector":
        operand = other.value if isinstance(other, Vector) else ir.Constant(_VECTOR, [float(other)] * LANES)
        return Vector(self.builder, operation(self.value, operand, flags=_FUSE))

    def __add__(self, other: "Vector") -> "Vector":
        return self._apply(self.builder.fadd, other)

    def __sub__(self, other: "Vector") -> "Vector":
        return self._apply(self.builder.fsub, other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._apply(self.builder.fmul, other)

    def maximum(self, other: "Vector") -> "Vector":
        larger = self.builder.fcmp_ordered(">", self.value, other.value)
        return Vector(self.builder, self.builder.select(larger, self.value, other.value))


@dataclass(frozen=True)
class Index:
    """An integer known only at run time. It counts floats, whether it is an address or a stride."""

    builder: Any
    value: Any

    def _operand(self, other: "Index | int") -> Any:
        return other.value if isinstance(other, Index) else ir.Constant(_INDEX, other)

    def __add__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.add(self.value, self._operand(other)))

    def __mul__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.mul(self.value, self._operand(other)))

    def halved(self) -> "Index":
        return Index(self.builder, self.builder.ashr(self.value, self._operand(1)))

    def _pointer(self, offset: "Index | int", kind: Any) -> Any:
        base = self.builder.inttoptr(self.builder.shl(self.value, ir.Constant(_INDEX, 2)), _FLOAT.as_pointer())
        return self.builder.bitcast(self.builder.gep(base, [self._operand(offset)]), kind.as_pointer())

    def __getitem__(self, offset: "Index | int") -> Vector:
        return Vector(self.builder, self.builder.load(self._pointer(offset, _VECTOR), align=4))

    def __setitem__(self, offset: "Index | int", vector: Vector) -> None:
        self.builder.store(vector.value, self._pointer(offset, _VECTOR), align=4)

    def broadcast(self, offset: "Index | int") -> Vector:
        """The one float at `offset`, in every lane."""
        scalar = self.builder.load(self._pointer(offset, _FLOAT))
        single = self.builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), scalar, ir.Constant(_INT32, 0))
        lanes = ir.Constant(ir.VectorType(_INT32, LANES), None)
        return Vector(self.builder, self.builder.shuffle_vector(single, single, lanes))

    def prefetch(self, offset: "Index | int") -> None:
        """Start reading a cache line into the first-level data cache."""
        pointer = self._pointer(offset, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        self.builder.call(function, [pointer, *(ir.Constant(_INT32, flag) for flag in (0, 3, 1))])

    def zeros(self, count: int) -> list[Vector]:
        return [Vector(self.builder, ir.Constant(_VECTOR, None))] * count

    @contextmanager
    def times(self, carried: list[Vector] | None = None) -> Iterator["Index"]:
        """A run-time loop over `range(self)`. The body may replace items of `carried`, which stay in registers."""
        vectors = carried or []
        cells = [cgutils.alloca_once_value(self.builder, vector.value) for vector in vectors]
        with cgutils.for_range(self.builder, self.value) as loop:
            vectors[:] = [Vector(self.builder, self.builder.load(cell)) for cell in cells]
            yield Index(self.builder, loop.index)
            for cell, vector in zip(cells, vectors, strict=True):
                self.builder.store(vector.value, cell)
        vectors[:] = [Vector(self.builder, self.builder.load(cell)) for cell in cells]

    @contextmanager
    def equals(self, constant: int) -> Iterator[None]:
        """A run-time branch."""
        with self.builder.if_then(self.builder.icmp_signed("==", self.value, self._operand(constant))):
            yield


def block(emit: Callable[..., None]) -> Any:
    """Make `emit`, whose arguments are `Index`es, callable from Numba with integers."""

    @intrinsic
    def call(typing_context: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            emit(*(Index(builder, value) for value in cgutils.unpack_tuple(builder, values[0])))
            return context.get_dummy_value()

        return types.none(types.StarArgTuple.from_types([types.int64] * len(arguments))), generate

    return call
