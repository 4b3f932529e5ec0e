"""Let the API reference show the shared parameters, which a decorator adds to functions at run time."""

import inspect
from typing import Any

import griffe


class SharedParameters(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        if not (
            func.docstring and any("with_shared_parameters" in str(each.value) for each in func.decorators)
        ):
            return
        function = griffe.dynamic_import(func.path)
        func.docstring.value = function.__doc__
        *own, rest = func.parameters
        shared = (
            griffe.Parameter(
                name, annotation=each.annotation, kind=griffe.ParameterKind.keyword_only, default="None"
            )
            for name, each in inspect.signature(function).parameters.items()
            if name not in func.parameters
        )
        func.parameters = griffe.Parameters(*own, *shared, rest)
