import json
import re

import jax
import jax.numpy as jnp
import pytest
from support import DUMPS, SHARED, dump_trace, entry, gallery, needs_shared

import hloexplorer as hx
from hloexplorer.ir.order import post_order
from hloexplorer.passes.examples import example_module, example_options
from hloexplorer.passes.registry import PASSES
from hloexplorer.rewrite.graph import Graph

SOFTMAX, FOLDER = "triton-softmax-rewriter", "collective-select-folder"
# For each case that its pass leaves alone: the instruction to blame, and words of the reason.
SOFTMAX_REASONS = {
    "DoesNotFuseDiamondInvolvingUnsupportedTritonInstruction": ("divide", "no divide for bf16"),
    "CanNotFuseSoftmaxDiamondWithWrongLayout": ("param_0", "producer has the default layout"),
    "CanNotFuseSoftmaxDiamondWithWrongReduceDimension": ("reduce", "reduces dimension 0"),
    "CanNotFuseSoftmaxDiamondWithWrongBroadcastDimension": ("broadcast", "dimensions={1}"),
    "CanNotFuseSoftmaxDiamondWithParameterReducerIdentity": ("identity", "is a parameter"),
    "CanNotFuseSoftmaxDiamondWithTritonIncompatibleReducer": ("reduce", "no is-finite"),
    "CanNotFuseSoftmaxDiamondWithTransposeBitcast": ("broadcast", "{2,0,1}"),
    "CanNotFuseSoftmaxDiamondWithNonFusibleBitcastBetweenReduceAndProducer": ("bitcast_0", "no rectangle"),
    "DoesNotFuseIntermediateBinaryElementwiseWithBothSplatOperandsIntoDiamond": ("param_0", "neither of multiply_splat_param's operands is a splat"),
    "FusionDecisionIsCapturedExplicitly": ("identity_f8", "starts from a constant"),
    "DoesNotFuseIfResultingFusionCannotBeTiled": ("param_0", "over 1,048,576 elements"),
    "DoNotFuseNormalizationWithVeryLongRowsIfProfitabilityCheckIsEnabled.1": ("subtract", "registers spill"),
}  # fmt: skip
FOLDER_REASONS = {
    "MoreThanOnePair_NotTransformed.0": ("prd", "true on source 1 but false on source 0"),
    "MoreThanOnePair_NotTransformed.1": ("prd", "true on source 0 but false on source 1"),
    "NegatedPredicate_NotTransformed": ("negated_predicate", "is a not"),
    "WrongNesting_NotTransformed": ("sum", "one side is replica-id or partition-id"),
    "CondensedPipelineParallelism_IncompatibleGroupMode": ("replica_id", "the id is a partition-id"),
}  # fmt: skip
REASONS = {SOFTMAX: SOFTMAX_REASONS, FOLDER: FOLDER_REASONS}


def cases(suite):
    folder = SHARED / "conformance" / suite
    for name, record in json.loads((folder / "expected.json").read_text()).items():
        options = record.get("options", {})
        if suite == SOFTMAX:
            options = {**options, "device": "mi200" if "device" in options else "a6000"}
        if not record.get("error"):
            yield name, hx.load(folder / f"{name}.hlo"), options


@needs_shared
@pytest.mark.parametrize("suite", REASONS)
def test_no_unchanged_case_lacks_a_reason(suite):
    unchanged = {n for n, m, o in cases(suite) if not hx.run_passes(m, [suite], **o).changed}
    assert unchanged == set(REASONS[suite])


@needs_shared
@pytest.mark.parametrize(("suite", "case"), [(s, case) for s in REASONS for case in REASONS[s]])
def test_the_reason_is_the_right_one(suite, case):
    module, options = next((m, o) for name, m, o in cases(suite) if name == case)
    misses = hx.near_misses(module, suite, **options).misses
    answer = hx.why_not(module, suite, misses[-1].name, **options)
    blame, words = REASONS[suite][case]
    assert (answer.applies, answer.blame) == (False, blame)
    assert words in str(answer.checks[-1])


@needs_shared
def test_llamas_norms_do_not_fuse_because_the_gradient_reuses_their_scale():
    trace = dump_trace(DUMPS[0])
    reasons = hx.near_misses(trace, SOFTMAX).reasons
    (norms,) = (reason for reason in reasons if reason.misses[0].check.blame.startswith("rsqrt"))
    assert norms.condition == "a trivial path leads from the broadcast to a reduce"
    assert all(re.match(r"rsqrt\S* has \d users", miss.check.found) for miss in norms.misses)


def test_what_a_pass_asks_before_its_rule_is_a_reason_too():
    body = "x = f32[4] parameter(0)  r = f32[2,2] reshape(x)  n = negate(r)  t = tuple(n, r)"
    for name, instruction, header, words in (
        ("reshape-mover", "n", "", "r has 2 users: n, t"),
        ("layout-normalization", "r", ", is_scheduled=true", "not scheduled"),
    ):
        module = entry(body, header=header)
        assert not hx.run_passes(module, [name]).changed
        assert words in str(hx.why_not(module, name, instruction).checks[-1])


def test_the_table_gives_python_lines_and_inherits_a_traces_options():
    def two_softmaxes(x):
        first = jnp.exp(x) / jnp.exp(x).sum(-1, keepdims=True, dtype=x.dtype)
        return first, jnp.cos(x) / jnp.cos(x).sum(-1, keepdims=True, dtype=x.dtype)

    module = hx.from_jax(two_softmaxes, jax.ShapeDtypeStruct((64, 128), jnp.bfloat16))
    table = hx.near_misses(hx.run_passes(module), SOFTMAX)
    (reason,) = table.reasons
    assert (len(reason.misses), reason.condition) == (2, "Triton supports the root")
    assert "first = jnp.exp(x)" in str(table)
    assert not hx.near_misses(hx.run_passes(module, support_16_bit_divide=True), SOFTMAX).misses


def test_mismatched_biases_are_a_near_miss():
    module = entry("""x = f32[2,4,3] parameter(0)  k = f32[2,3,2] parameter(1)
        conv = convolution(x, k), window={size=2}, dim_labels=b0f_0io->b0f
        one = add(conv, f32[2,3,2] broadcast(f32[2] constant({1, 2})), dimensions={2})
        two = add(one, f32[2,3,2] broadcast(f32[2] constant({3, 5})), dimensions={0})""")
    (miss,) = hx.near_misses(module, "gpu-algebraic-simplifier").misses
    assert (miss.name, miss.rule_name) == ("two", "merge_convolution_biases")
    assert "[2] and [0]" in str(hx.why_not(module, "gpu-algebraic-simplifier", "two").checks[-1])


def test_it_says_what_applies_and_where_the_pass_does_not_look():
    module = gallery("softmax")
    assert hx.why_not(module, SOFTMAX, "%shifted").applies
    fused = hx.run_passes(module, [SOFTMAX])
    assert "is inside a fusion" in str(hx.why_not(fused, SOFTMAX, "shifted"))
    assert "on the thread main" in str(
        hx.why_not(module, SOFTMAX, "shifted", execution_threads=["x"])
    )
    assert "switched on" in str(
        hx.why_not(module, SOFTMAX, "shifted", disabled_rules="fuse_diamond")
    )
    assert "a rule for its opcode" in str(hx.why_not(module, "tuple-simplifier", "shifted"))


def test_mistyped_names_get_a_suggestion():
    with pytest.raises(hx.HloError, match="Did you mean 'shifted'"):
        hx.why_not(gallery("softmax"), SOFTMAX, "shiftd")
    with pytest.raises(hx.HloError, match="Did you mean 'add_zero'"):
        hx.run_passes(gallery("softmax"), disabled_rules=["add_zer"])


@pytest.mark.parametrize("product", ["x, zero", "zero, x"])
def test_the_nearest_rule_is_the_one_with_most_of_its_pattern_there(product):
    module = entry(f"""x = f32[4] parameter(0)
        zero = f32[4] broadcast(f32[] constant(0)), dimensions={{}}
        product = multiply({product})""")
    answer = hx.why_not(module, "algsimp", "product")
    assert answer.rule_name == "multiply_by_zero"
    assert "of an integer type: product is f32[4] multiply" in str(answer.checks[-1])
    assert "should be 1 everywhere: zero is f32[4] broadcast(0)" in str(answer)


@pytest.mark.parametrize("rule", PASSES["algsimp"].rules, ids=lambda rule: rule.name)
def test_the_answers_agree_with_what_the_pass_does(rule):
    options = {**rule.when, **example_options(rule.example)}
    module = example_module(rule.example)
    trace = hx.run_passes(module, ["algsimp"], fixed_point=True, **options)
    answer = hx.why_not(module, "algsimp", trace.steps[0].root, **options)
    assert (answer.applies, answer.rule_name) == (True, trace.steps[0].rule_name)
    settled = Graph(trace.after).entry
    for node in post_order([settled.root], lambda each: each.operands):
        assert not hx.why_not(trace, "algsimp", node.name).applies, node
