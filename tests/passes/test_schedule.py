import json

import pytest
from as_written import seeded_inputs, verdict
from support import conformance_cases, entry

import hloexplorer as hx
from hloexplorer.passes.schedule.postprocessing import FLAG
from hloexplorer.xla import jax_api

POSTPROCESSING = "schedule-postprocessing"
ALL_THREE = ["async-collective-creator", "scheduler", POSTPROCESSING]
CALL = 'f32[2] custom-call(x), custom_call_target="blas"'
CALLEES = f"""inner {{ x = f32[2] parameter(0)  deep = {CALL} }}
outer {{ x = f32[2] parameter(0)  c = call(x), to_apply=inner }}
fused {{ x = f32[2] parameter(0)  hidden = {CALL} }}
scatter {{ x = f32[2] parameter(0)  r = f32[1] reduce-scatter(x), dimensions={{0}}, to_apply=sum }}"""
START, DONE = "f32[2] all-reduce-start(x), to_apply=sum", "f32[2] all-reduce-done(start)"


def scheduled(before="negate(x)", between="sine(x)", start=START, done=DONE):
    body = (
        f"x = f32[2] parameter(0)\n a = {before}\n start = {start}\n b = {between}\n done = {done}"
    )
    return entry(body, CALLEES, ", is_scheduled=true")


def flagged(module):
    configs = {i.name: i.attributes.get("backend_config", "{}") for i in module.all_instructions()}
    sections = {n: json.loads(c).get("collective_backend_config", {}) for n, c in configs.items()}
    return [name for name, section in sections.items() if section.get(FLAG)]


@pytest.mark.parametrize(("path", "record"), conformance_cases(POSTPROCESSING))
def test_conformance(path, record):
    trace = hx.run_passes(hx.load(path), [POSTPROCESSING])
    assert trace.changed == record["changed"]
    assert flagged(trace.after) == [name for name, on in record.get(FLAG, {}).items() if on]


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({}, None),
        ({"before": CALL}, None),
        ({"between": "f32[2] fusion(x), kind=kLoop, calls=fused"}, None),
        (
            {
                "start": "((f32[2]), f32[1]) async-start(x), calls=scatter",
                "done": "f32[1] async-done(start)",
            },
            None,
        ),
        ({"between": CALL}, "b (blas) comes before done"),
        ({"between": "call(x), to_apply=outer"}, "deep (blas), inside b comes before done"),
        (
            {"start": START + ', backend_config={"collective_backend_config":{"is_sync":true}}'},
            "✗ is_sync is false",
        ),
    ],
)
def test_which_starts_are_flagged_and_why_not(parts, reason):
    module = scheduled(**parts)
    answer = hx.why_not(module, POSTPROCESSING, "start")
    assert flagged(hx.run_passes(module, [POSTPROCESSING]).after) == ["start"] * (not reason)
    assert answer.applies == (not reason) and (reason or "") in str(answer)


def test_a_custom_call_stops_only_the_collectives_that_are_open():
    body = f"""x = f32[2] parameter(0)  start = {START}  c = {CALL}  later = {START}
        done = {DONE}  end = f32[2] all-reduce-done(later)"""
    assert flagged(
        hx.run_passes(entry(body, header=", is_scheduled=true"), [POSTPROCESSING]).after
    ) == ["later"]


def test_a_flag_that_was_true_is_still_a_change_but_a_fixed_point_ends():
    config = ', backend_config="{\\"operation_queue_id\\":\\"3\\"}"'
    once = hx.run_passes(scheduled(start=START + config), [POSTPROCESSING]).after
    again = hx.run_passes(once, [POSTPROCESSING], fixed_point=True)
    assert len(again.steps) == 1 and again.after == once
    assert '"operation_queue_id":"3"' in str(once)


def test_other_threads_and_unscheduled_modules_are_left_alone():
    assert not hx.run_passes(scheduled(), [POSTPROCESSING], execution_threads=["other"]).changed
    bare = hx.parse(str(scheduled()).replace(", is_scheduled=true", ""))
    assert not hx.run_passes(bare, [POSTPROCESSING]).changed
    assert "✗ the module has a schedule" in str(hx.why_not(bare, POSTPROCESSING, "start"))


@pytest.mark.parametrize(
    "collective",
    [
        "all-reduce(x), to_apply=sum",
        "(f32[2], f32[2]) all-reduce(x, x), to_apply=sum",
        "f32[4] all-gather(x), dimensions={0}",
        "(f32[4], f32[4]) all-gather(x, x), dimensions={0}",
        "f32[1] reduce-scatter(x), dimensions={0}, to_apply=sum",
        "f32[2] all-to-all(x), dimensions={0}",
        "f32[2] collective-broadcast(x), replica_groups={{1,0}}",
        "f32[2] collective-permute(x), source_target_pairs={{0,1}}",
    ],
)
def test_an_unscheduled_module_is_made_asynchronous_and_keeps_its_values(collective):
    body = f"""x = f32[2] parameter(0)  early = cosine(x)
        c = {collective}, control-predecessors={{early}}
        other = sine(x)  late = negate(x), control-predecessors={{c}}
        t = tuple(c, other, late)"""
    trace = hx.run_passes(entry(body, header=", replica_count=2"), ALL_THREE)
    kind = trace.before.entry.instructions["c"].opcode
    order = ["parameter", "cosine", f"{kind}-start", "sine", f"{kind}-done", "negate", "tuple"]
    assert [each.opcode for each in trace.after.entry.instructions.values()] == order
    assert flagged(trace.after) == [f"{kind}-start.1"]
    assert jax_api.text_to_proto(str(trace.after))
    assert verdict(trace, seeded_inputs(trace, [0])) == "identical"
