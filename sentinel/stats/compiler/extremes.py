"""`min` and `max` of two numbers, as a comparison in place.

numba compiles a function for each pair of types, and each use is then a call that LLVM has to undo.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import intrinsic


def _choosing(beats: Callable[[Any, Any], Any]) -> Any:
    """As in Python, the first number stands unless the second beats it. So a NaN stands only if first."""

    def emit(context: Any, builder: Any, signature: Any, numbers: Any) -> Any:
        first, second = numbers
        compare = context.get_function(beats, types.boolean(*signature.args))
        return builder.select(compare(builder, (second, first)), second, first)

    def extreme(context: Any, first: Any, second: Any) -> Any:
        if isinstance(first, types.Number | types.Boolean) and (common := context.unify_types(first, second)):
            return common(common, common), emit
        return None

    return intrinsic(extreme)


_IN_PLACE = {"min": _choosing(operator.lt), "max": _choosing(operator.gt)}


@register_pass(mutates_CFG=False, analysis_only=False)
class InlineExtremes(FunctionPass):
    _name = "sentinel_inline_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            names = {each.target.name: each.value for each in block.find_insts(ir.Assign)}
            for call in block.find_exprs("call"):
                called = names.get(call.func.name)
                is_pair = len(call.args) == 2 and not call.kws and not call.vararg
                if is_pair and isinstance(called, ir.Global) and (called.value is min or called.value is max):
                    called.value = _IN_PLACE[called.value.__name__]
        return True
