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
    }
