"""A decorator by which a public method takes the signature and docstring of the one behind it."""
import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def like(
    model: Callable[Concatenate[Any, P], object]
) -> Callable[[Callable[..., R]], Callable[Concatenate[Any, P], R]]:
    """The method keeps its own name and the type of its result."""
    def borrow(method: Callable[..., R]) -> Callable[Concatenate[Any, P], R]:
        result = inspect.signature(method).return_annotation
        functools.update_wrapper(method, model, assigned=("__doc__",))
        setattr(method, "__signature__", inspect.signature(model).replace(return_annotation=result))
        return method
    return borrow
