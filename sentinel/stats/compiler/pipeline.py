"""numba's own passes, less the work that they repeat or do for nothing."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from numba.core import ir, typed_passes, types, untyped_passes
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import PassManager

from sentinel.stats.compiler.extremes import InlineExtremes
from sentinel.stats.compiler.linking import InnerLibrary, KernelLibrary


def _has_closures(state: Any) -> bool:
    """Comprehensions count, which from Python 3.12 on are lists built in place."""
    blocks = state.func_ir.blocks.values()
    return any(each.op in ("make_function", "build_list") for block in blocks for each in block.find_exprs())


def _has_rewrites(state: Any) -> bool:
    """Whether an operator or a call gives an array, or a record's field is chosen by a variable."""
    for block in state.func_ir.blocks.values():
        indexed = [*block.find_insts(ir.SetItem), *block.find_exprs("getitem")]
        if any(isinstance(state.typemap[each.index.name], types.StringLiteral) for each in indexed):
            return True
        for each in block.find_insts(ir.Assign):
            computed = isinstance(each.value, ir.Expr) and each.value.op in ("unary", "binop", "call")
            if computed and isinstance(state.typemap[each.target.name], types.Array):
                return True
    return False


# These passes analyse a whole function several times before they find that it has nothing for them.
_NEEDED_IF: dict[type, Callable[[Any], bool]] = {
    untyped_passes.InlineClosureLikes: _has_closures,
    typed_passes.NopythonRewrites: _has_rewrites,
    # It marks where each variable dies, which matters only if references are counted.
    typed_passes.IRLegalization: lambda state: state.flags.nrt,
}


class _Passes(PassManager):
    def _runPass(self, index: int, step: Any, state: Any) -> None:
        # numba's own also checks the whole function, and describes it for a trace, at each of thirty passes.
        if type(step) not in _NEEDED_IF or _NEEDED_IF[type(step)](state):
            step.analysis = self._analysis
            step.run_pass(state)


_resolve = types.Function.get_call_type


@functools.cache
def _resolve_operator(function: Any, context: Any, arguments: tuple[Any, ...]) -> Any:
    return _resolve(function, context, arguments, {})


def _resolve_once(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """For each `+`, numba tries every meaning of `+` that it knows, several times over."""
    if keywords or getattr(function.typing_key, "__module__", None) != "_operator":
        return _resolve(function, context, arguments, keywords)
    return _resolve_operator(function, context, tuple(arguments))


@contextlib.contextmanager
def _economies() -> Iterator[None]:
    """They hold only while our code compiles, which is under numba's lock. Others' code is left alone."""
    collecting, before = gc.isenabled(), (types.Function.get_call_type, types.Record.__repr__)
    gc.disable()
    # numba words an error, with the types, for each meaning of a function that it tries and rejects.
    types.Function.get_call_type, types.Record.__repr__ = _resolve_once, types.Record.__str__
    try:
        yield
    finally:
        types.Function.get_call_type, types.Record.__repr__ = before
        if collecting:
            if not gc.get_freeze_count():
                # This counts millions of new objects as old, which leaves them to the next full collection.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def _refuse(name: str, *_: Any, **__: Any) -> NoReturn:
    raise TypeError(f"only compiled code can call {name}: make it a kernel")


class Pipeline(CompilerBase):
    """For `pipeline_class`. A function with no wrapper for Python is left to the kernels that call it."""

    def define_pipelines(self) -> list[PassManager]:
        passes = _Passes("nopython")
        for step, description in DefaultPassBuilder.define_nopython_pipeline(self.state).passes:
            passes.add_pass(step, description)
        passes.add_pass_after(InlineExtremes, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state, context = self.state, self.state.targetctx
        is_inner = state.flags.no_compile = state.flags.no_cpython_wrapper
        library = InnerLibrary if is_inner else KernelLibrary
        state.library = library(context.codegen(), function.__qualname__, counts_references=state.flags.nrt)
        with _economies():
            result = super().compile_extra(function)
        if is_inner:
            # Compiled callers find it by its entry point.
            result = result._replace(entry_point=functools.partial(_refuse, function.__name__))
            context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        else:
            # Code that needs Python's objects, such as `print`, finds them through these.
            for environment in result._find_referenced_environments():
                context.codegen().set_env(environment.env_name, environment)
        return result
