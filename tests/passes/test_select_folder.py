import pytest
from support import GALLERY, gallery

import hloexplorer as hx

TEXT = (GALLERY / "pipeline_selects.hlo").read_text()


def sent(text):
    after = hx.run_passes(
        hx.parse(text), ["collective-select-folder"], execution_threads=["x"]
    ).after
    return [after.entry.instructions[name].operands[0] for name in ("to_first", "to_next")]


@pytest.mark.parametrize(
    ("old", "new", "operands"),
    [
        ("", "", ["backward", "forward"]),
        ("direction=EQ", "direction=NE", ["forward", "backward"]),
        ("compare(stage, last)", "compare(last, stage)", ["backward", "forward"]),
        ("direction=EQ", "direction=GE", ["outgoing", "outgoing"]),
        ("partition-id", "replica-id", ["outgoing", "outgoing"]),
        ("{2,3}}", "{2,3},{3,0}}", ["backward", "outgoing"]),
        ("{{3,0}}", "{}", ["outgoing", "forward"]),
        ("collective-permute(", "collective-permute-start(", ["backward", "forward"]),
    ],
)
def test_which_branch_each_permute_sends(old, new, operands):
    assert sent(TEXT.replace(old, new)) == operands


def test_the_step_tells_the_predicate_the_branch_and_the_edge():
    step = hx.run_passes(gallery("pipeline_selects"), ["collective-select-folder"]).steps[1]
    assert dict(step.facts) == {
        "Predicate partition-id == 3": "false on sources 0, 1, 2",
        "Branch kept": "forward",
        "Edge cut": "outgoing → to_next",
        "No longer waits for": "backward",
    }


def with_our_option(test):
    text = TEXT.replace("is_last = pred[] compare(stage, last), direction=EQ", test)
    return hx.parse(text), {"evaluate_device_expressions": True}


@pytest.mark.parametrize(
    "test",
    [
        "is_last = compare(stage, last), direction=EQ",
        "is_last = compare(stage, last), direction=GE",
        "is_last = compare(remainder(add(stage, u32[] constant(1)), u32[] constant(4)), u32[] constant(0)), direction=EQ",
        "is_last = pred[] convert(and(shift-right-logical(stage, u32[] constant(1)), stage))",
        "row = pred[1] dynamic-slice(pred[4] constant({0,0,0,1}), stage), dynamic_slice_sizes={1}  is_last = pred[] reshape(row)",
    ],
)
def test_our_option_works_out_any_expression_of_the_id(test):
    module, options = with_our_option(test)
    after = hx.run_passes(module, ["collective-select-folder"], **options).after.entry.instructions
    assert [after[name].operands[0] for name in ("to_first", "to_next")] == ["backward", "forward"]


@pytest.mark.parametrize(
    ("test", "blamed"),
    [
        ("n = u32[] parameter(1)  is_last = compare(stage, n), direction=EQ", "n"),
        ("is_last = compare(stage, replica-id()), direction=EQ", "last_mask"),
        ("is_last = compare(stage, u32[] constant(1)), direction=LT", "is_last"),
    ],
)
def test_what_our_option_still_leaves_alone(test, blamed):
    module, options = with_our_option(test)
    assert hx.why_not(module, "collective-select-folder", "to_next", **options).blame == blamed


@pytest.mark.parametrize(("next_index", "folds"), [("i", True), ("add(i, i)", False)])
def test_our_option_follows_an_index_into_a_loop_only_if_the_loop_keeps_it(next_index, folds):
    module = hx.parse(f"""HloModule m
    go {{ s = (u32[], f32[]) parameter(0)  ROOT yes = pred[] constant(false) }}
    body {{ t = (u32[], f32[]) parameter(0)
      i = get-tuple-element(t), index=0
      v = get-tuple-element(t), index=1
      p = compare(i, u32[] constant(1)), direction=EQ
      sent = f32[] collective-permute(select(p, v, negate(v))), source_target_pairs={{{{1,0}}}}
      ROOT next = tuple({next_index}, sent) }}
    ENTRY main {{ w = while(tuple(replica-id(), f32[] parameter(0))), condition=go, body=body }}""")
    trace = hx.run_passes(module, ["collective-select-folder"], evaluate_device_expressions=True)
    assert trace.changed == folds
