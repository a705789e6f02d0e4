"""What surrounds every public function. Arguments of the rarer kinds cost the others nothing."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from . import _opaque, _pyopencl
from ._errors import OpaqueTypeError, OpenClArrayError

_Parameters = ParamSpec("_Parameters")
_Value = TypeVar("_Value")


def operation(function: Callable[_Parameters, _Value]) -> Callable[_Parameters, _Value]:
    modules = sys.modules
    hidden: list[Callable[_Parameters, _Value]] = []

    @functools.wraps(function)
    def run(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Value:
        adapt: Callable[[Any, dict[str, Any]], _Value]
        try:
            if "torch._dynamo" not in modules:
                return function(*arguments, **keywords)
            # `torch.compile` must break its graph here. It would take the NumPy inside for its own.
            if not hidden:
                hidden.append(modules["torch"].compiler.disable(function))
            return hidden[0](*arguments, **keywords)
        except OpenClArrayError:
            adapt = _pyopencl.call_with_adopted
        except OpaqueTypeError:
            if function.__name__ not in _opaque.MOVERS:
                raise
            adapt = _opaque.call_with_words
        return adapt(run, inspect.signature(function).bind(*arguments, **keywords).arguments)

    return run
