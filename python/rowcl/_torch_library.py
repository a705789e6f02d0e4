"""Makes `torch.library` operators that also work in forward mode and under `torch.func`."""

import dataclasses
import weakref
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from ._context import Context
from ._errors import BadValueError

Rule = Callable[..., Any]
"""Takes the operator's arguments by name, as attributes of its first parameter."""

_library = torch.library.Library("rowcl", "IMPL")

# An operator takes only tensors and plain values, so it knows a context by its `id`.
_contexts: weakref.WeakValueDictionary[int, Context] = weakref.WeakValueDictionary()


def number_of(ctx: Context | None) -> int:
    return 0 if ctx is None else _remember(ctx)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _remember(ctx: Context) -> int:
    if not isinstance(ctx, Context):
        raise BadValueError(f"ctx is {ctx!r}; it must be a rowcl.Context")
    _contexts[id(ctx)] = ctx
    return id(ctx)


def only_first_derivative(*_: Any) -> Any:
    raise BadValueError("this operation has only a first derivative, in reverse mode")


@dataclasses.dataclass(eq=False)
class Operator:
    """Its last two parameters are `int axis, int ctx`, which the schema leaves out."""

    name: str
    schema: str
    run: Rule
    fake: Rule
    data: tuple[str, ...]
    """The tensors that have the axes before `axis`, and perhaps a derivative."""
    reads: Callable[[Any], Sequence[str]]
    """Of the arguments and the "result", the data whose values the derivatives need."""
    backward: Rule = only_first_derivative
    """Also takes the result's gradient and the names that need theirs, and gives those by name."""
    tangent: Rule = only_first_derivative
    """Also takes the data's tangents by name."""

    def __post_init__(self) -> None:
        self.names = [each.split()[1] for each in self.schema.split(", ")] + ["axis", "ctx"]
        schema = f"({self.schema}, int axis, int ctx) -> Tensor"
        self.operator = torch.library.custom_op(
            f"rowcl::{self.name}", self._run, mutates_args=(), schema=schema
        )
        self.operator.register_fake(self._fake)
        self.operator.register_autograd(self._backward, setup_context=self._save)
        self.operator.register_vmap(
            lambda info, axes, *values: self._vmap(self.operator, info, axes, values)
        )
        derivative = torch.library.get_kernel(f"rowcl::{self.name}", "AutogradCPU")

        def without_tangents(keys: Any, *values: Any) -> Any:
            tensors = filter(torch.is_tensor, values)
            if any(
                torch.autograd.forward_ad.unpack_dual(each).tangent is not None for each in tensors
            ):
                raise BadValueError(f"a compiled or exported {self.name} has no forward mode")
            return derivative.call_boxed(keys, *values)

        _library.impl(self.name, without_tangents, "AutogradCPU", with_keyset=True)
        methods: dict[str, Rule] = {
            "forward": lambda *values: self.operator(*values),
            "setup_context": self._save,
            "backward": self._backward,
            "jvp": self._jvp,
            "vmap": lambda info, axes, *values: self._vmap(self, info, axes, values),
        }
        # An operator's own derivative serves neither forward mode nor `torch.func.grad`.
        self.function: Any = type(
            self.name,
            (torch.autograd.Function,),
            {name: staticmethod(each) for name, each in methods.items()},
        )

    def __call__(self, *values: Any) -> torch.Tensor:
        result: torch.Tensor = (
            self.operator(*values)
            if torch.compiler.is_compiling()
            else self.function.apply(*values)
        )
        return result

    def again(self, given: SimpleNamespace, **changes: Any) -> torch.Tensor:
        """Calls it on the arguments of that name."""
        return self(
            *[changes[name] if name in changes else getattr(given, name) for name in self.names]
        )

    def _named(self, values: Sequence[Any]) -> SimpleNamespace:
        return SimpleNamespace(**dict(zip(self.names, values, strict=True)))

    def _run(self, *values: Any) -> Any:
        given = self._named(values)
        if given.ctx and given.ctx not in _contexts:
            raise BadValueError("this graph was made with a ctx that no longer exists")
        given.ctx = _contexts.get(given.ctx)
        with torch.no_grad():
            return self.run(given).contiguous()

    def _fake(self, *values: Any) -> Any:
        devices = {each.device.type for each in values if torch.is_tensor(each)}
        if len(devices) > 1:
            raise BadValueError(f"{self.name} has tensors on {' and '.join(sorted(devices))}")
        return self.fake(self._named(values))

    def _save(self, ctx: Any, inputs: Sequence[Any], output: torch.Tensor) -> None:
        given = self._named(inputs)
        given.result, ctx.context = output, _contexts.get(given.ctx)
        needed = self.reads(given)
        tensors = {name: each for name, each in vars(given).items() if torch.is_tensor(each)}
        # Where only a shape matters, the memory is free to go and its values to change.
        ctx.shapes = {
            name: (each.shape, each.dtype)
            for name, each in tensors.items()
            if name in (*self.data, "result") and name not in needed
        }
        ctx.kept = [name for name in tensors if name not in ctx.shapes]
        ctx.plain = {name: each for name, each in vars(given).items() if name not in tensors}
        ctx.save_for_backward(*[tensors[name] for name in ctx.kept])
        ctx.save_for_forward(*[tensors[name] for name in ctx.kept])

    def _saved(self, ctx: Any) -> SimpleNamespace:
        zeros = {
            name: torch.zeros((), dtype=dtype, device="cpu").expand(shape)
            for name, (shape, dtype) in ctx.shapes.items()
        }
        return SimpleNamespace(
            **ctx.plain, **zeros, **dict(zip(ctx.kept, ctx.saved_tensors, strict=True))
        )

    def _backward(self, ctx: Any, grad: torch.Tensor) -> tuple[Any, ...]:
        needs = [
            name for name, needed in zip(self.names, ctx.needs_input_grad, strict=False) if needed
        ]
        gradients = self.backward(self._saved(ctx), grad, needs)
        return tuple(gradients.get(name) if name in needs else None for name in self.names)

    def _jvp(self, ctx: Any, *tangents: Any) -> Any:
        return self.tangent(self._saved(ctx), self._named(tangents))

    def _vmap(
        self, call: Any, info: Any, axes: Sequence[int | None], values: Sequence[Any]
    ) -> tuple[torch.Tensor, int]:
        mapped = {
            name: value.movedim(axis, 0)
            for name, value, axis in zip(self.names, values, axes, strict=True)
            if axis is not None
        }
        given = vars(self._named(values))
        if self.name == "gather_rows" and "src" not in mapped:
            return call(*(given | mapped).values()), given["axis"]
        if set(mapped) - set(self.data):
            each = [
                call(*(given | {name: value[i] for name, value in mapped.items()}).values())
                for i in range(info.batch_size)
            ]
            return torch.stack(each), 0
        # The mapped axis becomes one more of the batch's.
        for name in self.data:
            if given[name] is not None:
                given[name] = (
                    mapped[name]
                    if name in mapped
                    else given[name].expand(info.batch_size, *given[name].shape)
                )
        return call(*(given | {"axis": given["axis"] + 1}).values()), 0
