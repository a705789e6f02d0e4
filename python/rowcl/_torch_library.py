"""Operators. Each call takes the cheapest of three routes that is right, with one set of rules."""

import collections
import dataclasses
import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from ._errors import BadValueError
from ._rowcl import Context, torch_route, with_checked_data

Rule = Callable[..., Any]
"""Takes the operator's arguments by name, as attributes of its first parameter."""

_DIRECT, _EAGER = 0, 1

_library = torch.library.Library("rowcl", "IMPL")  # type: ignore[no-untyped-call]

# An operator takes only tensors and plain values, so it knows a context by its `id`.
_alive: weakref.WeakValueDictionary[int, Context] = weakref.WeakValueDictionary()

CHECKED = 1
"""The lowest bit of a context's number, which is free in any `id`. It says that the call takes only
indexes that an earlier one has checked. Being in an argument, it lasts in a compiled graph."""


class _Contexts(dict[int, Context | None]):
    def __missing__(self, number: int) -> Context:
        number &= ~CHECKED
        if number not in _alive:
            raise BadValueError("this graph was made with a ctx that no longer exists")
        return _alive[number]


contexts = _Contexts({0: None, CHECKED: None})


def number_of(ctx: Context | None) -> int:
    if ctx is None:
        return 0
    if not isinstance(ctx, Context):
        raise BadValueError(f"ctx is {ctx!r}; it must be a rowcl.Context")
    return ctx._number


def remember(ctx: Context) -> int:
    """`Context._number` calls this, which keeps it from the compiler."""
    _alive[id(ctx)] = ctx
    return id(ctx)


def zeros(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """They take no memory."""
    return torch.zeros((), dtype=dtype, device=device).expand(shape)


# Only for real tensors: a trace must make its own.
_same_zeros = functools.lru_cache(256)(torch.inference_mode(False)(zeros))


def is_direct(value: torch.Tensor) -> bool:
    """Whether it has values, and nothing needs to see what is done with them."""
    return not is_dynamo_compiling() and torch_route((value,)) == _DIRECT


def no_forward_mode(*_: Any) -> Any:
    raise BadValueError("this operation has derivatives only in reverse mode")


@dataclasses.dataclass(eq=False)
class Operator:
    """Its parameters are those of `schema`, then `int axis, int ctx`, and then the optional ones.

    Exported programs name operators and their parameters. So a released operator may gain only
    optional ones.
    """

    name: str
    schema: str
    run: Rule
    """Gives a new, contiguous tensor."""
    fake: Rule
    data: tuple[str, ...]
    """The tensors that may have a derivative."""
    reads: tuple[str, ...] | Callable[[Any], tuple[str, ...]] = ()
    """Of the data and the "result", those whose values the derivatives need."""
    backward: Rule = lambda *_: {}
    """Also takes the result's gradient and the names that need theirs, and gives those by name."""
    tangent: Rule = no_forward_mode
    """Also takes the data's tangents by name."""
    batches: bool = True
    """The data have the axes before `axis`, and no other argument has."""
    has_known_shape: bool = True
    """Otherwise it waits to learn the shape of its result, which a CUDA graph cannot do."""
    optional: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The default of each, by its type and name."""

    def __post_init__(self) -> None:
        parameters = [*self.schema.split(", "), "int axis", "int ctx"]
        self.names = [each.split()[1] for each in (*parameters, *self.optional)]
        self.required = len(parameters)
        self.defaults = tuple(self.optional.values())
        record: Any = collections.namedtuple("Given", [*self.names, "result"])  # type: ignore[misc]
        self.given: Any = functools.partial(tuple.__new__, record)
        self.places: dict[str, int] = {n: i for i, n in enumerate([*self.names, "result"])}
        self.split = functools.cache(self._split)
        self.operator = self._register()
        # With `setup_context`, each `apply` would inspect a signature.
        eager = self._function(forward=self._forward, backward=self._backward)
        self.eagerly = super(torch.autograd.Function, eager).apply  # type: ignore[misc]
        # An operator's own derivative serves neither forward mode nor `torch.func.grad`.
        self.function = self._function(
            forward=lambda *values: self.operator(*values),
            setup_context=lambda ctx, *call: ctx.save_for_forward(*self._save(ctx, *call)),
            backward=self._backward,
            jvp=lambda ctx, *tangents: self.tangent(
                self._saved(ctx), self.given((*tangents, None))
            ),
            vmap=lambda info, axes, *values: self._vmap(self, info, axes, values),
        )

    def __call__(self, *values: Any) -> torch.Tensor:
        result: torch.Tensor
        values = self._completed(values)
        if is_dynamo_compiling():
            result = self.operator(*values)
        elif (route := torch_route(values)) == _DIRECT:
            result = self._compute(values)
        else:
            result = (self.eagerly if route == _EAGER else self.function.apply)(*values)
        return result

    def again(self, given: Any, **changes: Any) -> Any:
        """Calls it on the arguments of that name."""
        return self(
            *[changes[name] if name in changes else getattr(given, name) for name in self.names]
        )

    def _completed(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """With the optional arguments that a caller, or PyTorch's dispatcher, has left out."""
        return values + self.defaults[len(values) - self.required :]

    def _function(self, **methods: Rule) -> Any:
        static = {name: staticmethod(each) for name, each in methods.items()}
        return type(self.name, (torch.autograd.Function,), static)

    def _register(self) -> Any:
        name = f"rowcl::{self.name}"
        optional = "".join(f", {each}={default!r}" for each, default in self.optional.items())
        schema = f"({self.schema}, int axis, int ctx{optional}) -> Tensor"
        tags = [] if self.has_known_shape else [torch.Tag.cudagraph_unsafe]
        operator = torch.library.custom_op(
            name, self._run, mutates_args=(), schema=schema, tags=tags
        )
        operator.register_fake(self._fake)
        operator.register_autograd(self._backward, setup_context=self._save)
        operator.register_vmap(lambda info, axes, *values: self._vmap(operator, info, axes, values))

        def without_tangents(derivative: Any, keys: Any, *values: Any) -> Any:
            duals = map(torch.autograd.forward_ad.unpack_dual, filter(torch.is_tensor, values))
            if any(each.tangent is not None for each in duals):
                raise BadValueError(f"a compiled or exported {self.name} has no forward mode")
            return derivative.call_boxed(keys, *values)

        for key in "AutogradCPU", "AutogradCUDA":
            guarded = functools.partial(without_tangents, torch.library.get_kernel(name, key))
            _library.impl(self.name, guarded, key, with_keyset=True)  # type: ignore[no-untyped-call]
        return operator

    def _compute(self, values: tuple[Any, ...]) -> Any:
        given = self.given((*values, None))
        return with_checked_data(self.run, given) if given.ctx & CHECKED else self.run(given)

    def _run(self, *values: Any) -> Any:
        with torch.no_grad():
            return self._compute(self._completed(values))

    def _fake(self, *values: Any) -> Any:
        devices = {each.device.type for each in values if torch.is_tensor(each)}
        if len(devices) > 1 and "meta" in devices:
            raise BadValueError(f"{self.name} has tensors on {' and '.join(sorted(devices))}")
        return self.fake(self.given((*self._completed(values), None)))

    def _split(self, read: tuple[str, ...]) -> tuple[list[int], list[int]]:
        """The places of the tensors to save, and of those whose shape and type are enough."""
        tensors = [each.split()[1] for each in self.schema.split(", ") if each.startswith("Tensor")]
        outlined = [name for name in self.data if name not in read]
        saved = [name for name in tensors if name not in outlined] + ["result"] * ("result" in read)
        return [self.places[name] for name in saved], [self.places[name] for name in outlined]

    def _forward(self, ctx: Any, *values: Any) -> Any:
        result = self._compute(values)
        self._save(ctx, values, result)
        return result

    def _save(self, ctx: Any, inputs: Sequence[Any], output: torch.Tensor) -> list[Any]:
        plain, kept, reads = [*inputs, output], [], self.reads
        saved, outlined = self.split(reads(self.given(plain)) if callable(reads) else reads)
        for place in saved:
            kept.append(plain[place])
            plain[place] = None
        # Where only a shape matters, the memory is free to go and its values to change.
        for place in outlined:
            if (tensor := plain[place]) is not None:
                plain[place] = tensor.shape, tensor.dtype, tensor.device
        plain[-1] = None
        plain[self.required - 1] |= CHECKED
        ctx.rest = plain, saved, outlined, contexts[inputs[self.required - 1]]
        ctx.entered = Context._entered()
        ctx.save_for_backward(*kept)
        return kept

    def _saved(self, ctx: Any, stand_in: Rule = zeros) -> Any:
        plain, saved, outlined, _ = ctx.rest
        values = plain.copy()
        for number, tensor in enumerate(ctx.saved_tensors):
            values[saved[number]] = tensor
        for place in outlined:
            values[place] = values[place] and stand_in(*values[place])
        return self.given(values)

    def _backward(self, ctx: Any, grad: torch.Tensor) -> tuple[Any, ...]:
        needs = list(itertools.compress(self.names, ctx.needs_input_grad))
        given = self._saved(ctx, _same_zeros if is_direct(grad) else zeros)
        if ctx.entered is None:
            gradients = self.backward(given, grad, needs)
        else:
            with ctx.entered:
                gradients = self.backward(given, grad, needs)
        each: list[Any] = [None] * len(self.names)
        for name in needs:
            each[self.places[name]] = gradients.get(name)
        return tuple(each)

    def _vmap(
        self, call: Any, info: Any, axes: Sequence[int | None], values: Sequence[Any]
    ) -> tuple[torch.Tensor, int]:
        mapped = {
            name: value.movedim(axis, 0)
            for name, value, axis in zip(self.names, values, axes, strict=False)
            if isinstance(axis, int)
        }
        given = dict(zip(self.names, self._completed(tuple(values)), strict=True))
        if self.name == "gather_rows" and "src" not in mapped:
            return call(*(given | mapped).values()), given["axis"]
        if not self.batches or set(mapped) - set(self.data):
            each = [
                call(*(given | {name: value[i] for name, value in mapped.items()}).values())
                for i in range(info.batch_size)
            ]
            return torch.stack(each), 0
        # The mapped axis becomes one more of the batch's.
        for name in self.data:
            if name in mapped:
                given[name] = mapped[name]
            elif given[name] is not None:
                given[name] = given[name].expand(info.batch_size, *given[name].shape)
        return call(*(given | {"axis": given["axis"] + 1}).values()), 0
