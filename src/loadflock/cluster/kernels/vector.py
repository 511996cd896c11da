"""Explicit vector code for Numba, written as ordinary Python.

LLVM's auto-vectoriser neither keeps a tile of sums in registers nor vectorises `x ** p`. So a
kernel runs once, at compile time, on symbolic values: its arithmetic emits vector instructions,
`code.range` emits a loop, and a plain Python loop unrolls. The same source serves float32, float64
and every vector width.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numpy.typing import DTypeLike

_INDEX = ir.IntType(64)
_INT32 = ir.IntType(32)
CACHE_LINE_BYTES = 64


def _register_bytes() -> int:
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 64 if "+avx512f" in features else 32


# A vector spans two registers, so that two chains of arithmetic hide each other's latency.
VECTOR_BYTES = 2 * _register_bytes()


def _element(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def _bits(kind: Any) -> int:
    element = _element(kind)
    return {"float": 32, "double": 64}.get(str(element)) or element.width


def _scalar_type(dtype: DTypeLike) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


def _converted(builder: ir.IRBuilder, value: Any, element: Any) -> Any:
    """`value`, scalar or vector, with elements of another type."""
    old = _element(value.type)
    if old == element:
        return value
    kind = element if old is value.type else ir.VectorType(element, value.type.count)
    widens = _bits(old) < _bits(element)
    resize = {
        (True, True): builder.sext if widens else builder.trunc,
        (True, False): builder.sitofp,
        (False, True): builder.fptosi,
        (False, False): builder.fpext if widens else builder.fptrunc,
    }
    return resize[isinstance(old, ir.IntType), isinstance(element, ir.IntType)](value, kind)


def _operator(on_floats: str | None, on_integers: str | None, swap: bool = False) -> Any:
    def apply(self: "Value", other: Any) -> "Value":
        operands = [self.ir, self.like(other).ir][:: -1 if swap else 1]
        if isinstance(_element(operands[0].type), ir.IntType):
            return self.new(getattr(self.builder, str(on_integers))(*operands))
        # Only fusing multiply and add is allowed: NaN and the order of sums are kept.
        return self.new(getattr(self.builder, str(on_floats))(*operands, flags=["contract"]))

    return apply


class Value:
    """A scalar or vector in the emitted code. The right operand takes the left one's type."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder, self._value = builder, value

    @property
    def ir(self) -> Any:
        return self._value

    @property
    def bits(self) -> int:
        return _bits(self.ir.type)

    def new(self, value: Any) -> "Value":
        return Value(self.builder, value)

    def like(self, other: Any) -> "Value":
        """A number or scalar, converted and broadcast to this value's type."""
        kind, builder = self.ir.type, self.builder
        is_vector = isinstance(kind, ir.VectorType)
        if not isinstance(other, Value):
            return self.new(ir.Constant(kind, [other] * kind.count if is_vector else other))
        value = _converted(builder, other.ir, _element(kind))
        if value.type == kind:
            return self.new(value)
        first = builder.insert_element(ir.Constant(kind, None), value, _INT32(0))
        return self.new(first).pick([0] * kind.count)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.new(_converted(self.builder, self.ir, _scalar_type(dtype)))

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", None), _operator("fdiv", None, swap=True)
    __floordiv__, __rfloordiv__ = _operator(None, "sdiv"), _operator(None, "sdiv", swap=True)
    __xor__ = _operator(None, "xor")
    __and__, __or__ = _operator(None, "and_"), _operator(None, "or_")
    __lshift__, __rshift__ = _operator(None, "shl"), _operator(None, "lshr")

    def _compare(self, how: str, other: Any) -> "Value":
        is_integer = isinstance(_element(self.ir.type), ir.IntType)
        compare = self.builder.icmp_signed if is_integer else self.builder.fcmp_ordered
        return self.new(compare(how, self.ir, self.like(other).ir))

    def __lt__(self, other: Any) -> "Value":
        return self._compare("<", other)

    def __gt__(self, other: Any) -> "Value":
        return self._compare(">", other)

    def __invert__(self) -> "Value":
        return self.new(self.builder.not_(self.ir))

    def __bool__(self) -> bool:
        raise TypeError("A symbolic value has no truth yet. Use code.when or Value.where.")

    def equals(self, other: Any) -> "Value":
        return self._compare("==", other)

    def where(self, condition: "Value", otherwise: Any) -> "Value":
        return self.new(self.builder.select(condition.ir, self.ir, self.like(otherwise).ir))

    def minimum(self, other: Any) -> "Value":
        return self.where(self < other, other)

    def maximum(self, other: Any) -> "Value":
        return self.where(self > other, other)

    def sqrt(self) -> "Value":
        kind = self.ir.type
        lanes = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
        name = f"llvm.sqrt.{lanes}f{self.bits}"
        root = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind]), name
        )
        return self.new(self.builder.call(root, [self.ir]))

    def reinterpret(self) -> "Value":
        """The same bits: floats as integers, or integers as floats."""
        kind = self.ir.type
        floats = ir.FloatType() if self.bits == 32 else ir.DoubleType()
        element = floats if isinstance(kind.element, ir.IntType) else ir.IntType(self.bits)
        return self.new(self.builder.bitcast(self.ir, ir.VectorType(element, kind.count)))

    def pick(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """A vector of the given lanes. Those of `other` are numbered on from this one's."""
        mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
        second = self if other is None else other
        return self.new(self.builder.shuffle_vector(self.ir, second.ir, mask))

    @property
    def lanes(self) -> int:
        return self.ir.type.count

    def halves(self) -> tuple["Value", "Value"]:
        lanes = range(self.lanes)
        return self.pick(lanes[: len(lanes) // 2]), self.pick(lanes[len(lanes) // 2 :])

    def fold(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """All lanes combined into a scalar, in a fixed order."""
        if self.lanes == 1:
            return self.new(self.builder.extract_element(self.ir, _INT32(0)))
        return combine(*self.halves()).fold(combine)

    def sum(self) -> "Value":
        return self.fold(Value.__add__)

    def lane_numbers(self) -> "Value":
        """0, 1, 2, ..., as 64-bit integers."""
        return self.new(ir.Constant(ir.VectorType(_INDEX, self.lanes), list(range(self.lanes))))


class Variable(Value):
    """A value that a loop carries. It ends up in a register."""

    def __init__(self, start: Value) -> None:
        super().__init__(start.builder, cgutils.alloca_once(start.builder, start.ir.type))
        self.builder.store(start.ir, self._value)

    @property
    def ir(self) -> Any:
        return self.builder.load(self._value)

    def set(self, value: Any) -> None:
        self.builder.store(self.like(value).ir, self._value)

    def add(self, value: Any) -> None:
        self.set(self + value)


class Array:
    """A C-ordered array. Leaving out the last index addresses that whole axis, as one vector."""

    def __init__(self, address: Value, dtype: DTypeLike, shape: Sequence[Any]) -> None:
        self.address, self.dtype, self._builder = address, np.dtype(dtype), address.builder
        self.shape = [address.like(size) for size in shape]
        self.lanes = VECTOR_BYTES // self.dtype.itemsize

    @property
    def size(self) -> Value:
        return self._offset([self.shape[0]] + [0] * (len(self.shape) - 1))

    def full(self, value: Any) -> Value:
        """A vector of this array's type, with `value` in every lane."""
        kind = ir.VectorType(_scalar_type(self.dtype), self.lanes)
        return Value(self._builder, ir.Constant(kind, None)).like(value)

    def sub(self, *index: Any) -> "Array":
        """The array of the remaining axes, at `index`."""
        return Array(self.address_of(*index), self.dtype, self.shape[len(index) :])

    def part(self, start: Any, count: Any) -> "Array":
        """`count` entries along the first axis, from `start`."""
        return Array(self.address_of(start), self.dtype, [count, *self.shape[1:]])

    def reshape(self, *shape: Any) -> "Array":
        return Array(self.address, self.dtype, shape)

    def address_of(self, *index: Any) -> Value:
        padding = [0] * (len(self.shape) - len(index))
        return self.address + self._offset([*index, *padding]) * self.dtype.itemsize

    def _offset(self, index: Sequence[Any]) -> Value:
        offset = self.address.like(index[0])
        for size, position in zip(self.shape[1:], index[1:], strict=False):
            offset = offset * size + position
        return offset

    def _pointer(self, index: Any) -> Any:
        index = index if isinstance(index, tuple) else (index,)
        kind = _scalar_type(self.dtype)
        if len(index) < len(self.shape):
            kind = ir.VectorType(kind, self.lanes)
        start = self._builder.inttoptr(self.address.ir, kind.as_pointer())
        return self._builder.gep(start, [self._offset(index).ir])

    def __getitem__(self, index: Any) -> Value:
        loaded = self._builder.load(self._pointer(index), align=self.dtype.itemsize)
        return Value(self._builder, loaded)

    def __setitem__(self, index: Any, value: Any) -> None:
        pointer = self._pointer(index)
        stored = Value(self._builder, ir.Constant(pointer.type.pointee, None)).like(value)
        self._builder.store(stored.ir, pointer, align=self.dtype.itemsize)

    def update(self, index: Any, choose: Callable[[Value], Value]) -> None:
        """Store `choose(old)`. Adding 0 keeps LLVM from a masked store, which is slow on AMD."""
        self[index] = choose(self[index]) + 0.0

    def half(self, index: tuple[Any, ...], which: Value) -> Value:
        """One register's worth of a vector."""
        kind = ir.VectorType(_scalar_type(self.dtype), self.lanes // 2)
        both = self._builder.bitcast(self._pointer(index), kind.as_pointer())
        pointer = self._builder.gep(both, [which.ir])
        return Value(self._builder, self._builder.load(pointer, align=self.dtype.itemsize))

    def look_up(self, row: int, places: "Array", slot: Value) -> Value:
        """This matrix's `row` at a vector of places. AVX2's own gather is slower than loads."""
        builder, vector = self._builder, self.full(0.0).ir
        for lane in range(self.lanes):
            place = builder.load_atomic(places._pointer((slot, lane)), "unordered", 8)
            entry = self[row, Value(builder, place)].ir
            vector = builder.insert_element(vector, entry, _INT32(lane))
        return Value(builder, vector)

    def read_shared(self, index: Any) -> Value:
        """Read a counter that other threads write."""
        return Value(self._builder, self._builder.load_atomic(self._pointer(index), "acquire", 8))

    def change_shared(self, index: Any, operation: str, operand: Any) -> Value:
        """Apply "add" or "xchg" to such a counter. Returns what it held before."""
        change = self.address.like(operand).ir
        before = self._builder.atomic_rmw(operation, self._pointer(index), change, "seq_cst")
        return Value(self._builder, before)


class Code:
    """Control flow and memory in the emitted code."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self._context, self._builder = context, builder
        self._allocated: list[Any] = []

    def symbol(self, kind: Any, value: Any) -> Any:
        """What stands for one of a kernel's arguments."""
        builder = self._builder
        is_tuple, is_named = (
            isinstance(kind, each) for each in (types.BaseTuple, types.BaseNamedTuple)
        )
        if is_tuple:
            members = map(self.symbol, kind, cgutils.unpack_tuple(builder, value, len(kind)))
            return kind.instance_class(*members) if is_named else list(members)
        if isinstance(kind, types.Array):
            assert kind.layout == "C"
            array = self._context.make_array(kind)(self._context, builder, value)
            shape = [Value(builder, size) for size in cgutils.unpack_tuple(builder, array.shape)]
            return Array(
                Value(builder, builder.ptrtoint(array.data, _INDEX)), kind.dtype.name, shape
            )
        return None if kind == types.none else Value(builder, value)

    def number(self, value: float) -> Value:
        """A 64-bit integer or float."""
        return Value(self._builder, ir.Constant(_scalar_type(np.array(value).dtype), value))

    def scratch(self, dtype: DTypeLike, *shape: Any) -> Array:
        """Memory that lasts until the kernel returns. Ask for it outside any loop or branch."""
        n_bytes = Array(self.number(0), dtype, shape).size * np.dtype(dtype).itemsize
        start = self._context.nrt.allocate(self._builder, (n_bytes + CACHE_LINE_BYTES).ir)
        self._allocated.append(start)
        address = Value(self._builder, self._builder.ptrtoint(start, _INDEX))
        return Array((address + (CACHE_LINE_BYTES - 1)) & -CACHE_LINE_BYTES, dtype, shape)

    def vectors(self, dtype: DTypeLike, *shape: Any) -> Array:
        """Scratch whose entries are vectors."""
        return self.scratch(dtype, *shape, VECTOR_BYTES // np.dtype(dtype).itemsize)

    def free_scratch(self) -> None:
        for start in self._allocated:
            self._context.nrt.free(self._builder, start)

    def load(self, address: Value, dtype: DTypeLike, count: int) -> Value:
        """`count` consecutive values at any address."""
        kind = ir.VectorType(_scalar_type(dtype), count)
        pointer = self._builder.inttoptr(address.ir, kind.as_pointer())
        return Value(self._builder, self._builder.load(pointer, align=1))

    def store(self, address: Value, values: Value) -> None:
        pointer = self._builder.inttoptr(address.ir, values.ir.type.as_pointer())
        self._builder.store(values.ir, pointer, align=1)

    def prefetch(self, address: Value) -> None:
        """Ask for a vector's worth of memory that will soon be read. Any address is safe."""
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        call = cgutils.get_or_insert_function(self._builder.module, signature, "llvm.prefetch.p0")
        for line in range(0, VECTOR_BYTES, CACHE_LINE_BYTES):
            pointer = self._builder.inttoptr((address + line).ir, cgutils.voidptr_t)
            self._builder.call(call, [pointer, _INT32(0), _INT32(2), _INT32(1)])

    def yield_core(self) -> None:
        """Let another thread run, in case threads outnumber cores."""
        name, kind = (
            "SwitchToThread" if os.name == "nt" else "sched_yield",
            ir.FunctionType(_INT32, []),
        )
        self._builder.call(cgutils.get_or_insert_function(self._builder.module, kind, name), [])

    def range(self, count: Value | int) -> Iterator[Value]:
        stop = count.ir if isinstance(count, Value) else _INDEX(count)
        with cgutils.for_range(self._builder, stop) as loop:
            yield Value(self._builder, loop.index)
            last_block = self._builder.block
        if isinstance(count, Value):
            self._forbid_unrolling(last_block.terminator)

    def spans(self, first: Value, stop: Value, size: Value) -> Iterator[tuple[Value, Value]]:
        """Cover `range(first, stop)` in steps of `size`. Yields each start and length."""
        for step in self.range((stop - first + size - 1) // size):
            start = first + step * size
            yield start, size.minimum(stop - start)

    @contextmanager
    def while_true(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, end = (self._builder.append_basic_block() for _ in range(3))
        self._builder.branch(test)
        self._builder.position_at_end(test)
        self._builder.cbranch(condition().ir, body, end)
        self._builder.position_at_end(body)
        yield
        self._builder.branch(test)
        self._builder.position_at_end(end)

    def _forbid_unrolling(self, back_edge: Any) -> None:
        """Loops are already sized for the registers. Unrolled, they spill and compile slowly."""
        module = self._builder.module
        hints = [
            module.add_metadata(["llvm.loop.unroll.disable"]),
            module.add_metadata(["llvm.loop.isvectorized", _INT32(1)]),
        ]
        loop = module.add_metadata([str(len(module.metadata))])  # the text makes it unique
        loop.operands = (loop, *hints)  # LLVM wants a loop's node to name itself first
        back_edge.set_metadata("llvm.loop", loop)

    def twos(self, count: Value) -> Iterator[list[Value]]:
        """Cover `range(count)` two indexes at a time, and then an odd one out."""
        for pair in self.range(count >> 1):
            yield [pair * 2, pair * 2 + 1]
        with self.when((count & 1) > 0):
            yield [count - 1]

    def when(self, condition: Value) -> Any:
        return self._builder.if_then(condition.ir)

    def either(self, condition: Value) -> Iterator[bool]:
        """Emit the loop's body twice: for a true `condition`, and for a false one."""
        with self._builder.if_else(condition.ir) as branches:
            for is_true, branch in zip((True, False), branches, strict=True):
                with branch:
                    yield is_true

    def cases(self, value: Value, options: Any) -> Iterator[Any]:
        """Emit the loop's body for each option that `value` may equal, then for None: no match."""
        end = self._builder.append_basic_block()
        for option in options:
            with self.when(value.equals(option)):
                yield option
                self._builder.branch(end)
        yield None
        self._builder.branch(end)
        self._builder.position_at_end(end)

    def batches(self, count: Value, most: int) -> Iterator[list[Value]]:
        """Cover `range(count)` in even batches of up to `most` indexes, unrolled for each size."""
        n_batches = (count + (most - 1)) // most
        for batch in self.range(n_batches):
            first = batch * count // n_batches
            for size in self.cases((batch + 1) * count // n_batches - first, range(1, most)):
                yield [first + offset for offset in range(size or most)]
