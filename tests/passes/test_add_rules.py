import pytest
from support import entry, formula

import hloexplorer as hx

VALUES = """x = f32[8] parameter(0)  y = f32[8] parameter(1)  part = f32[2] parameter(2)
    at = s32[] parameter(3)  i = s32[2,1] parameter(4)
    two = f32[] constant(2)  three = f32[] constant(3)  zero = f32[] constant(0)
    twos = f32[8] broadcast(two), dimensions={}  threes = f32[8] broadcast(three), dimensions={}
    zeros = f32[8] broadcast(zero), dimensions={}  table = f32[8] constant({3,1,4,1,5,9,2,6})
"""
SCATTER = (
    "f32[8] scatter({}, i, part), update_window_dims={{}}, inserted_window_dims={{0}}, "
    "scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=sum{}"
)
SCATTERS = f"l = {SCATTER.format('x', '')}\n r = {SCATTER.format('y', '{}')}\n s = add(l, r)"


@pytest.mark.parametrize(
    ("lines", "rule_name", "result"),
    [
        ("s = add(x, zeros)", "add_zero", "x"),
        ("s = add(zeros, x)", "add_zero", "x"),
        ("s = add(table, x)", "add_constant_to_the_right", "add(x, {3,1,4,1,5,9,2,6})"),
        ("s = add(add(x, twos), threes)", "add_constants_first", "add(x, broadcast(add(2, 3)))"),
        (
            "s = add(subtract(twos, x), threes)",
            "add_constants_before_subtract",
            "subtract(broadcast(add(2, 3)), x)",
        ),
        (
            "s = add(dynamic-update-slice(zeros, part, at), x)",
            "add_only_the_updated_slice",
            "dynamic-update-slice(x, add(dynamic-slice(x, at), part), at)",
        ),
        (
            "s = add(multiply(x, twos), multiply(twos, y))",
            "factor_out_of_add",
            "multiply(add(x, y), broadcast(2))",
        ),
        (
            SCATTERS.replace("sum{}", "sum"),
            "concatenate_scatters",
            "scatter(add(x, y), concatenate(i, i), concatenate(part, part))",
        ),
        (
            SCATTERS.replace("sum{}", "sum, indices_are_sorted=true"),
            "chain_scatters",
            "scatter(scatter(add(x, y), i, part), i, part)",
        ),
        (
            f"l = {SCATTER.format('x', '')}\n s = add(y, l)",
            "add_before_scatter",
            "scatter(add(y, x), i, part)",
        ),
    ],
)
def test_each_rule_fires_and_keeps_the_result(lines, rule_name, result):
    module = hx.run_passes(entry(VALUES + lines), ["dce"]).after
    trace = hx.run_passes(module, ["algsimp"])
    assert [step.rule_name for step in trace.steps] == [rule_name]
    assert formula(trace.after) == result
    assert hx.compare(trace, timing=False).verdict in ("identical", "close")


def test_floats_are_factored_only_by_powers_of_two_unless_they_count_as_reals():
    lines = "s = add(multiply(x, threes), multiply(y, threes))"
    module = hx.run_passes(entry(VALUES + lines), ["dce"]).after
    assert not hx.run_passes(module, ["algsimp"]).changed
    assert hx.run_passes(module, ["algsimp"], enable_floats_are_real=True).changed


def test_a_layout_sensitive_run_keeps_an_add_that_changes_layout():
    module = entry("""x = f32[2,3]{0,1} parameter(0)  z = f32[2,3] broadcast(f32[] constant(0))
        s = f32[2,3]{1,0} add(x, z)""")
    assert hx.run_passes(module, ["algsimp"]).changed
    assert not hx.run_passes(module, ["algsimp"], is_layout_sensitive=True).changed


def test_an_elided_constant_is_never_read():
    module = entry(
        "x = f32[99] parameter(0)  c = f32[99] constant({...})  s = divide(add(x, c), c)"
    )
    assert not hx.run_passes(module).changed
