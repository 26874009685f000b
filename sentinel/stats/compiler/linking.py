"""Optimise a kernel once, together with all that it calls.

numba optimises each function and makes machine code of it, and then does both again in every caller.
A function ten calls deep is so compiled eleven times, and only the last is ever run.
"""

from collections import deque
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary

# LLVM inlines a function of any size into its only caller, and takes far longer over one large function
# than over its parts. Above this many instructions, before optimisation, a call costs next to nothing.
_MOST_INLINED_INSTRUCTIONS = 400
# Mutual recursion calls through a variable of this name, which is filled in from an exported function.
_CALLED_BY_NAME = ".numba.unresolved$"


def _definitions(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


class _Library(JITCodeLibrary):
    def __init__(self, codegen: Any, name: str, *, counts_references: bool) -> None:
        super().__init__(codegen, name)
        self._counts_references = counts_references
        self.enable_object_caching()

    def _optimize_functions(self, module: Any) -> None:
        # This early round prunes reference counts. All else in it is done again later.
        if self._counts_references:
            super()._optimize_functions(module)
        module.data_layout = self._final_module.data_layout


class InnerLibrary(_Library):
    """A function's LLVM code, kept for its callers. It never becomes machine code by itself."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if sum(len(block.instructions) for block in function.blocks) > _MOST_INLINED_INSTRUCTIONS:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """The function, with one copy of each that it reaches."""
        inner: list[InnerLibrary] = [self]
        finished: list[Any] = []
        for caller in inner:
            for callee in caller._linking_libraries:
                reached: list[Any] = inner if isinstance(callee, InnerLibrary) else finished
                if callee not in reached:
                    reached.append(callee)
        # Each link reads through all that it links into, so modules are joined in pairs of like size.
        modules = deque(each._final_module.clone() for each in inner)
        while len(modules) > 1:
            first, second = modules.popleft(), modules.popleft()
            first.link_in(second)
            modules.append(first)
        module = modules[0]
        for library in finished:
            module.link_in(library._get_module_for_linking(), preserve=True)
        for function in _definitions(module):
            if function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        return module


class KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # Once LLVM knows every caller, it drops unused arguments, and checks for errors that cannot happen.
        module = self._final_module
        by_name = {variable.name.removeprefix(_CALLED_BY_NAME) for variable in module.global_variables}
        for function in _definitions(module):
            if function.name in by_name:
                function.linkage = Linkage.weak_odr
            elif function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()
