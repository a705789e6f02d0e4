from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, final

import numpy as np
import numpy.typing as npt

from ._devices import Device

# A result is of its inputs' kind, which no annotation can follow through every library.
_Array: TypeAlias = Any
_Int: TypeAlias = SupportsIndex
_Ctx: TypeAlias = Context | None
_Size: TypeAlias = _Int | Sequence[_Int] | None

VERSION: str

@final
class Context:
    def __new__(cls, device: Any = None, *, asynchronous: bool = False) -> Context: ...
    @property
    def device(self) -> Device: ...
    def self_test(self, dtype: npt.DTypeLike = "float32") -> None: ...
    def sync(self) -> None: ...
    def trim(self) -> None: ...
    def __enter__(self) -> Context: ...
    def __exit__(self, *_exception: object) -> None: ...
    @staticmethod
    def _entered() -> Context | None: ...
    @property
    def _number(self) -> int: ...
    def _paths_taken(self) -> list[str]: ...
    def _queue(self) -> int: ...

@final
class DeviceArray:
    @property
    def ctx(self) -> Context: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def T(self) -> DeviceArray: ...  # noqa: N802
    def transpose(self, *axes: _Size) -> DeviceArray: ...
    def reshape(self, *shape: _Size) -> DeviceArray: ...
    def numpy(self) -> npt.NDArray[Any]: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> DeviceArray: ...
    def __copy__(self) -> DeviceArray: ...
    def __deepcopy__(self, _memo: Any) -> DeviceArray: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    @staticmethod
    def _adopt(
        ctx: Context,
        mem: int,
        dtype: np.dtype[Any],
        offset: int,
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> DeviceArray: ...
    def _share(self) -> tuple[int, int, tuple[int, ...]]: ...

@final
class RowPlan:
    def __new__(
        cls, index: _Array, row_counts: Any, *, negative: str = "error", ctx: _Ctx = None
    ) -> RowPlan: ...
    @property
    def ctx(self) -> Context: ...
    def gather(
        self,
        srcs: Any,
        *,
        out: _Array = None,
        op: str = "copy",
        alpha: SupportsFloat = 1,
        ctx: _Ctx = None,
    ) -> _Array: ...
    def scatter(
        self,
        dsts: Any,
        src: _Array,
        *,
        op: str = "copy",
        alpha: SupportsFloat = 1,
        ctx: _Ctx = None,
    ) -> _Array: ...
    def describe(self) -> str: ...
    def __copy__(self) -> RowPlan: ...
    def __deepcopy__(self, _memo: Any) -> RowPlan: ...

@final
class Groups:
    def __new__(
        cls, ids: _Array, count: _Int | None = None, *, negative: str = "error", ctx: _Ctx = None
    ) -> Groups: ...
    @property
    def ctx(self) -> Context: ...
    @property
    def count(self) -> int: ...
    @property
    def order(self) -> _Array: ...
    @property
    def offsets(self) -> _Array: ...
    @property
    def _tensor(self) -> _Array: ...
    @property
    def _ids(self) -> _Array: ...
    @property
    def _is_special(self) -> bool: ...
    def __len__(self) -> int: ...
    def __copy__(self) -> Groups: ...
    def __deepcopy__(self, _memo: Any) -> Groups: ...

@final
class Sampler:
    def __new__(cls, p: _Array, *, ctx: _Ctx = None) -> Sampler: ...
    @property
    def ctx(self) -> Context: ...
    def draw(
        self,
        size: _Size = None,
        *,
        seed: Any = None,
        stream: _Int = 0,
        start: _Int = 0,
        first_row: _Int = 0,
        out: _Array = None,
        ctx: _Ctx = None,
    ) -> _Array: ...
    def __copy__(self) -> Sampler: ...
    def __deepcopy__(self, _memo: Any) -> Sampler: ...

@final
class Operation:
    def __new__(cls, function: Callable[..., Any]) -> Operation: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: Any, owner: Any = None, /) -> Operation: ...

@final
class Fresh:
    def __new__(cls, dtype: Any, start: Any = None) -> Fresh: ...

def group_count(ids: _Array, *, ctx: _Ctx = None) -> int: ...
def with_checked_data(function: Any, argument: Any) -> Any: ...
def torch_route(values: tuple[Any, ...]) -> int: ...
def devices() -> list[Device]: ...
def get_threads() -> int: ...
def set_threads(count: _Int | None) -> None: ...
def to_device(x: _Array, *, ctx: _Ctx = None) -> _Array: ...
def where(
    cond: _Array, a: _Array, b: _Array, *, out: _Array = None, ctx: _Ctx = None
) -> _Array: ...
def assign_where(dst: _Array, cond: _Array, src: _Array, *, ctx: _Ctx = None) -> _Array: ...
def masked_scatter(dst: _Array, mask: _Array, src: _Array, *, ctx: _Ctx = None) -> _Array: ...
def masked_select(x: _Array, mask: _Array, *, ctx: _Ctx = None) -> _Array: ...
def flatnonzero(mask: _Array, *, ctx: _Ctx = None) -> _Array: ...
def compress(
    mask: _Array, x: _Array, axis: _Int, *, out: _Array = None, ctx: _Ctx = None
) -> _Array: ...
def gather_rows(
    src: _Array,
    index: _Array,
    *,
    axis: _Int = 0,
    out: _Array = None,
    op: str = "copy",
    alpha: SupportsFloat = 1,
    negative: str = "error",
    ctx: _Ctx = None,
) -> _Array: ...
def scatter_rows(
    dst: _Array,
    index: _Array,
    src: _Array,
    *,
    axis: _Int = 0,
    op: str = "copy",
    alpha: SupportsFloat = 1,
    negative: str = "error",
    ctx: _Ctx = None,
) -> _Array: ...
def take_along_axis(
    x: _Array, index: _Array, axis: _Int, *, out: _Array = None, ctx: _Ctx = None
) -> _Array: ...
def put_along_axis(
    dst: _Array, index: _Array, src: _Array, axis: _Int, *, op: str = "copy", ctx: _Ctx = None
) -> _Array: ...
def copy_rows(
    dst: _Array, src: _Array, *, op: str = "copy", alpha: SupportsFloat = 1, ctx: _Ctx = None
) -> _Array: ...
def choice(
    n: Any,
    size: _Size = None,
    replace: bool = True,
    p: _Array = None,
    *,
    seed: Any = None,
    stream: _Int = 0,
    start: _Int = 0,
    rows: _Int | None = None,
    first_row: _Int = 0,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def permutation(
    n: Any,
    *,
    seed: Any = None,
    stream: _Int = 0,
    start: _Int = 0,
    count: _Int | None = None,
    rows: _Int | None = None,
    first_row: _Int = 0,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def span_choice(
    starts: _Array,
    ends: _Array,
    size: _Int,
    replace: bool = True,
    p: _Array = None,
    *,
    seed: Any = None,
    stream: _Int = 0,
    first_row: _Int = 0,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def top_k(
    x: _Array,
    k: _Int,
    *,
    axis: _Int = -1,
    largest: bool = True,
    out: _Array = None,
    ctx: _Ctx = None,
) -> tuple[_Array, _Array]: ...
def sample_logits(
    logits: _Array,
    *,
    temperature: _Array = 1,
    top_k: _Array = 0,
    top_p: _Array = 1,
    min_p: _Array = 0,
    allowed: _Array = None,
    seed: _Array = None,
    stream: _Int = 0,
    start: _Array = 0,
    first_row: _Int = 0,
    return_logprob: bool = False,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def span_reduce(
    x: _Array,
    starts: _Array,
    ends: _Array,
    op: str = "sum",
    *,
    axis: _Int | None = None,
    index: _Array = None,
    weights: _Array = None,
    scores: _Array = None,
    empty: Any = None,
    ddof: _Int = 0,
    nan: str = "propagate",
    min_count: _Int = 0,
    negative: str = "error",
    out: _Array = None,
    accumulate: bool = False,
    alpha: SupportsFloat = 1,
    return_index: bool = False,
    ctx: _Ctx = None,
) -> _Array: ...
def span_reduce_grad(
    grad: _Array,
    x: _Array,
    starts: _Array,
    ends: _Array,
    op: str = "sum",
    *,
    axis: _Int | None = None,
    index: _Array = None,
    weights: _Array = None,
    scores: _Array = None,
    ddof: _Int = 0,
    nan: str = "propagate",
    min_count: _Int = 0,
    negative: str = "error",
    ctx: _Ctx = None,
) -> _Array: ...
def all_spans(
    x: _Array,
    max_width: _Int,
    op: str = "sum",
    *,
    axis: _Int | None = None,
    min_width: _Int = 1,
    layout: str = "packed",
    lengths: _Array = None,
    scores: _Array = None,
    empty: Any = None,
    ddof: _Int = 0,
    nan: str = "propagate",
    min_count: _Int = 0,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def all_spans_grad(
    grad: _Array,
    x: _Array,
    max_width: _Int,
    op: str = "sum",
    *,
    axis: _Int | None = None,
    min_width: _Int = 1,
    layout: str = "packed",
    lengths: _Array = None,
    scores: _Array = None,
    ddof: _Int = 0,
    nan: str = "propagate",
    min_count: _Int = 0,
    ctx: _Ctx = None,
) -> _Array: ...
def span_softmax(
    x: _Array,
    starts: _Array,
    ends: _Array,
    *,
    axis: _Int | None = None,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def span_softmax_grad(
    grad: _Array,
    softmax: _Array,
    starts: _Array,
    ends: _Array,
    *,
    axis: _Int | None = None,
    ctx: _Ctx = None,
) -> _Array: ...
def span_bounds(
    length: _Int, max_width: _Int, *, min_width: _Int = 1, ctx: _Ctx = None
) -> tuple[_Array, _Array]: ...
def filter_logits(
    logits: _Array,
    *,
    temperature: _Array = 1,
    top_k: _Array = 0,
    top_p: _Array = 1,
    min_p: _Array = 0,
    allowed: _Array = None,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def penalize_logits(
    logits: _Array,
    history: _Array,
    *,
    repetition: _Array = 1,
    presence: _Array = 0,
    frequency: _Array = 0,
    ctx: _Ctx = None,
) -> _Array: ...
def group_reduce(
    x: _Array,
    ids: _Array,
    op: str = "sum",
    *,
    count: _Int | None = None,
    axis: _Int = 0,
    index: _Array = None,
    weights: _Array = None,
    scores: _Array = None,
    empty: Any = None,
    ddof: _Int = 0,
    nan: str = "propagate",
    min_count: _Int = 0,
    negative: str = "error",
    return_index: bool = False,
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def group_reduce_grad(
    grad: _Array,
    x: _Array,
    ids: _Array,
    op: str = "sum",
    *,
    axis: _Int = 0,
    index: _Array = None,
    weights: _Array = None,
    scores: _Array = None,
    ddof: _Int = 0,
    nan: str = "propagate",
    min_count: _Int = 0,
    negative: str = "error",
    ctx: _Ctx = None,
) -> _Array: ...
def group_softmax(
    x: _Array,
    ids: _Array,
    *,
    count: _Int | None = None,
    axis: _Int = 0,
    negative: str = "error",
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def group_softmax_grad(
    grad: _Array,
    softmax: _Array,
    ids: _Array,
    *,
    count: _Int | None = None,
    axis: _Int = 0,
    negative: str = "error",
    ctx: _Ctx = None,
) -> _Array: ...
def span_scan(
    x: _Array,
    starts: _Array,
    ends: _Array,
    op: str = "sum",
    *,
    axis: _Int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    nan: str = "propagate",
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def span_scan_grad(
    grad: _Array,
    x: _Array,
    starts: _Array,
    ends: _Array,
    op: str = "sum",
    *,
    axis: _Int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    nan: str = "propagate",
    ctx: _Ctx = None,
) -> _Array: ...
def group_scan(
    x: _Array,
    ids: _Array,
    op: str = "sum",
    *,
    count: _Int | None = None,
    axis: _Int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    nan: str = "propagate",
    negative: str = "error",
    out: _Array = None,
    ctx: _Ctx = None,
) -> _Array: ...
def group_scan_grad(
    grad: _Array,
    x: _Array,
    ids: _Array,
    op: str = "sum",
    *,
    count: _Int | None = None,
    axis: _Int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    nan: str = "propagate",
    negative: str = "error",
    ctx: _Ctx = None,
) -> _Array: ...
def span_top_k(
    x: _Array, starts: _Array, ends: _Array, k: _Int, *, largest: bool = True, ctx: _Ctx = None
) -> tuple[_Array, _Array]: ...
def group_top_k(
    x: _Array,
    ids: _Array,
    k: _Int,
    *,
    count: _Int | None = None,
    largest: bool = True,
    negative: str = "error",
    ctx: _Ctx = None,
) -> tuple[_Array, _Array]: ...
