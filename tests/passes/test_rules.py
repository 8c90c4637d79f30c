"""Every rule, through its own example."""

import dataclasses
import random

import pytest
from as_written import boundary_inputs, seeded_inputs, verdict
from support import PROJECT, entry, formula

import hloexplorer as hx
from hloexplorer.passes.catalogue import entries, markdown
from hloexplorer.passes.examples import example_module
from hloexplorer.xla import jax_api


@pytest.mark.parametrize("listed", entries(), ids=lambda listed: listed.rule.name)
def test_the_example_fires_the_rule_and_keeps_the_results(listed):
    rule, whole = listed.rule, listed.example_trace()
    number = [step.rule for step in whole.steps].index(rule)
    trace = dataclasses.replace(
        whole, before=whole.module_at(number), after=whole.module_at(number + 1)
    )
    assert hx.parse(str(trace.after)) != trace.before
    assert jax_api.text_to_proto(str(trace.after))
    assert rule.explanation.endswith(".")
    if "rng(" in rule.example or "PadToStatic" in rule.example:
        return  # The one has no fixed result, and the other is known only inside XLA's compiler.
    assert verdict(trace, seeded_inputs(trace, range(3)), rtol=1e-4) in ("identical", "close")
    if rule.exact:
        assert verdict(trace, boundary_inputs(trace, range(40))) == "identical"


@pytest.mark.parametrize("name", ["add_zero", "log_of_exp", "multiply_by_mask", "merge_updates"])
def test_boundary_values_do_expose_a_rule_that_is_not_exact(name):
    (listed,) = (each for each in entries() if each.rule.name == name)
    example = listed.rule.example.replace("and(i_, s32[] constant(3))", "negate(i_)")
    trace = hx.run_passes(example_module(example), ["algsimp"])
    assert verdict(trace, boundary_inputs(trace, range(40))) in ("close", "different")


def test_a_comparison_of_nothing_but_nan_does_not_pass():
    trace = hx.run_passes(entry("x = f32[4] parameter(0)  y = log(negate(exponential(x)))"), [])
    assert verdict(trace, seeded_inputs(trace, range(3))) == "inconclusive"
    assert verdict(trace, []) == "inconclusive"


def test_names_are_unique_and_the_doc_page_is_up_to_date():
    assert len({listed.rule.name for listed in entries()}) == len(entries())
    assert (PROJECT / "docs" / "rules.md").read_text() == markdown()


@pytest.mark.parametrize(
    ("example", "option"),
    [
        ("add(multiply(x, z), multiply(y, z))", "enable_floats_are_real"),
        ("subtract(x, x)", "enable_fast_math"),
        ("f32[2,3]{0,1} reshape(x6)", None),
        ("f32[2,3]{0,1} copy(x2x3)", None),
        ("f32[3,2]{1,0} transpose(x2x3), dimensions={1,0}", None),
    ],
)
def test_what_is_left_alone_when_layouts_matter_unless_an_option_allows_it(example, option):
    module = example_module(example)
    assert not hx.run_passes(module, ["algsimp"], is_layout_sensitive=True).changed
    assert not option or hx.run_passes(module, ["algsimp"], **{option: True}).changed


def test_an_elided_constant_is_never_read():
    body = "x = f32[99] parameter(0)  c = f32[99] constant({...})  d = f32[99] constant({...})"
    assert not hx.run_passes(
        entry(f"{body}  s = divide(add(x, c), d)  t = tuple(s, negate(c))")
    ).changed


def test_cse_sees_through_operand_order_spelling_and_copies_of_a_reducer():
    module = example_module("""other { a = f32[] parameter(0)  b = f32[] parameter(1)  r = add(b, a) }
        a = reduce(add(x, y), f32[] constant(0)), dimensions={0}, to_apply=sum
        b = reduce(add(y, x), f32[] constant(0.0)), dimensions={0}, to_apply=other
        d = reduce(add(y, x), f32[] constant(-0)), dimensions={0}, to_apply=sum
        tuple(a, b, d, subtract(x, y), subtract(y, x))""")
    first, *others = hx.run_passes(module, ["cse"]).after.entry.root.operands
    assert [each == first for each in others] == [True, False, False, False]
    assert others[2] != others[3]


def test_the_default_pipeline_folds_what_the_simplifier_gathers():
    trace = hx.run_passes(
        example_module("multiply(add(add(x, all(2)), all(3)), exponential(all(0)))")
    )
    assert formula(trace.after) == "add(x, broadcast(5))"


@pytest.mark.parametrize("seed", range(20))
def test_one_run_of_cse_merges_the_twins_that_its_merges_make(seed):
    choose = random.Random(seed).choice
    lines, values = ["v0 = f32[] parameter(0)"], {"v0": 0}
    for number in range(1, 80):
        opcode = choose(["negate", "add", "subtract"])
        names = [choose(list(values)[: 2 + number // 6]) for _ in range(1 + (opcode != "negate"))]
        parts = [values[name] for name in names]
        values[f"v{number}"] = hash((opcode, *(sorted(parts) if opcode == "add" else parts)))
        lines.append(f"v{number} = {opcode}({', '.join(names)})")
    module = entry("\n".join([*lines, f"all = tuple({', '.join(values)})"]))
    merged = hx.run_passes(module, ["cse"]).after
    assert merged.instruction_count == len(set(values.values())) + 1 < module.instruction_count
