import pytest
from support import entry, formula

import hloexplorer as hx
from hloexplorer.passes.registry import PASSES
from hloexplorer.progress import Progress
from hloexplorer.rewrite.match_finder import MatchFinder
from hloexplorer.rewrite.patterns import A, B, any_order, op
from hloexplorer.rewrite.pipeline import Pass, Pipeline, Stage
from hloexplorer.rewrite.rule import rule
from hloexplorer.rewrite.running import run_pipeline

PLUS_ZERO = "x = f32[] parameter(0){}\n zero = f32[] constant(0)\n y = f32[] add(x, zero){}"


def run_rule(a_rule, module, fixed_point=False):
    stage = Stage((Pass("mine", "", (a_rule,)),), fixed_point)
    return run_pipeline(module, Pipeline((stage,)), Progress())


def checks(module, name, pass_name, rule_name):
    a_pass = PASSES[pass_name]
    finder = MatchFinder(module, Pipeline())
    attempts = finder.explain(a_pass, name).attempts
    assert finder.explain(a_pass, name).attempts == attempts
    return next(each.checks for each in attempts if each.rule.name == rule_name)


def test_a_name_used_twice_is_one_instruction_in_any_order():
    @rule("A*B + A => A", any_order(any_order(A * B) + A), exact=False)
    def keep_shared(at, a):
        return a

    body = "x = f32[] parameter(0)  y = f32[] parameter(1)  p = f32[] multiply(x, y)  s = f32[] add({}, p)"
    assert formula(run_rule(keep_shared, entry(body.format("y"))).after) == "y"
    assert not run_rule(keep_shared, entry(body.format("p"))).changed


def test_a_failed_pattern_blames_the_nearest_miss():
    module = entry("x = f32[] parameter(0)  two = f32[] constant(2)  y = f32[] add(x, two)")
    (failed,) = checks(module, "y", "algsimp", "add_zero")
    assert str(failed) == "✗ two should be 0 everywhere: two is f32[] constant(2)"
    assert failed.blame == "two"


def test_a_failed_condition_comes_after_those_that_held():
    module = entry("""x = s32[] parameter(0)  y = s32[] parameter(1)
        p = s32[] multiply(x, x)  q = s32[] multiply(y, x)  s = s32[] add(p, q)  t = tuple(s, q)""")
    assert list(map(str, checks(module, "s", "algsimp", "factor_out_of_add"))) == [
        "✓ it has the formula's form",
        "✓ the left product has one user",
        "✗ the right product has one user: q has 2 users: s, t",
    ]


def test_explaining_a_rule_that_applies_changes_nothing():
    assert all(
        c.passed for c in checks(entry(PLUS_ZERO.format("", "")), "y", "algsimp", "add_zero")
    )


def test_new_instructions_inherit_metadata_and_sharding():
    marks = ', sharding={replicated}, frontend_attributes={k="v"}, metadata={op_name="f/sub"}'
    module = entry(
        f"x = f32[] parameter(0)  c = f32[] constant(2)  y = f32[] subtract(x, c){marks}"
    )
    after = hx.run_passes(module, ["algsimp"]).after
    new = [each for name, each in after.entry.instructions.items() if name not in "xc"]
    assert [each.opcode for each in new] == ["negate", "add"]
    assert all(str(each).endswith(marks) for each in new)


@pytest.mark.parametrize(
    ("on_x", "on_y", "result"),
    [
        (", sharding={maximal device=0}", ", sharding={maximal device=1}", None),
        (", sharding={maximal device=1}", ", sharding={maximal device=1}", "{maximal device=1}"),
        ("", ", sharding={maximal device=1}", "{maximal device=1}"),
        ("", ", control-predecessors={x}", None),
        ("", "\n z = f32[] sine(x), control-predecessors={y}\n t = tuple(y, z)", None),
    ],
)
def test_shardings_and_control_dependencies_are_respected(on_x, on_y, result):
    trace = hx.run_passes(entry(PLUS_ZERO.format(on_x, on_y)), ["algsimp"])
    assert trace.changed == (result is not None)
    assert not result or trace.after.entry.root.attributes["sharding"] == result


def test_a_layout_that_a_bitcast_reads_is_kept():
    body = "x = f32[2,3]{1,0} parameter(0)  c = f32[2,3]{0,1} copy(x)  b = f32[3,2] bitcast(c)"
    assert "copy" in formula(hx.run_passes(entry(body)).after)


def test_a_schedule_keeps_its_order():
    body = """x = f32[] parameter(0)  c = f32[] constant(2)  first = f32[] sine(x)
        y = f32[] subtract(x, c)  last = f32[] cosine(x)  t = tuple(last, y, first)"""
    after = hx.run_passes(entry(body, header=", is_scheduled=true"), ["algsimp"]).after
    order = [each.opcode for each in after.entry.instructions.values()][2:-1]
    assert order == ["sine", "negate", "add", "cosine"]


def test_a_rule_that_builds_nonsense_or_never_settles_is_named():
    @rule("-A => ?", op("negate", A), exact=True)
    def wrong_shape(at, a):
        return at.op("concatenate", a, a, dimensions=[0])

    @rule("-A => -A", op("negate", A), exact=True)
    def restless(at, a):
        return at.op("negate", a)

    module = entry("x = f32[2] parameter(0)  y = f32[2] negate(x)")
    with pytest.raises(hx.HloError, match=r"wrong_shape .* 'y': it would replace f32\[2\] with"):
        run_rule(wrong_shape, module)
    with pytest.raises(hx.HloError, match=r"not settled.*restless"):
        run_rule(restless, module, fixed_point=True)
