"""Running several devices as written: groups, sends and recvs, and asynchronous collectives."""

import numpy as np
import pytest
from random_groups import SUM, random_group, text_of, transfer
from support import entry

import hloexplorer as hx

START = "x = f32[] parameter(0)  token = token[] after-all()\n"


def values(source, inputs=None, **settings):
    outputs = hx.evaluate(source, inputs=inputs, **settings).outputs
    return [[array.tolist() for array in arrays] for arrays in outputs]


def ring_member(n, size, turns, header=""):
    ends = text_of(transfer("send", n, "x") + transfer("recv", (n - 1) % size, "x"))
    return hx.parse(f"""HloModule m{header}
    again {{ s = (s32[], f32[]) parameter(0)  j = get-tuple-element(s), index=0
      ROOT go = compare(j, s32[] constant({turns})), direction=LT }}
    turn {{ t = (s32[], f32[]) parameter(0)  token = token[] after-all()
      i = get-tuple-element(t), index=0
      x = get-tuple-element(t), index=1
      {ends}
      ROOT next = tuple(add(i, s32[] constant(1)), got.{(n - 1) % size}) }}
    ENTRY main {{ w = while(tuple(s32[] constant(0), f32[] parameter(0))), condition=again, body=turn
      v = get-tuple-element(w), index=1
      ROOT out = tuple(v, partition-id()) }}""")


def test_values_go_round_a_ring_of_loops():
    ring = hx.ModuleGroup([ring_member(n, 3, turns=2) for n in range(3)])
    assert values(ring, [[10], [20], [30]]) == [[20, 0], [30, 1], [10, 2]]


def test_a_loop_that_outlasts_its_companion_says_who_has_finished():
    ring = hx.ModuleGroup([ring_member(0, 2, turns=1), ring_member(1, 2, turns=2)])
    ring.verify()
    with pytest.raises(hx.HloError) as caught:
        values(ring)
    assert (
        "device 1 waits at 'send.1' for device 0 (finished) to reach its recv on channel 1"
        in str(caught.value)
    )


def test_a_schedule_is_followed_even_into_a_deadlock():
    ring = hx.ModuleGroup([ring_member(n, 2, 1, ", is_scheduled=true") for n in range(2)])
    with pytest.raises(hx.HloError, match=r"device 0 waits at 'send\.0' for device 1"):
        values(ring)


def test_a_run_deadlocks_exactly_when_verification_fails():
    outcomes = []
    for group in (random_group(seed).group() for seed in range(25)):
        outcomes.append([])
        for check in (group.verify, lambda group=group: hx.evaluate(group)):
            try:
                check()
                outcomes[-1].append("ends")
            except hx.HloError as error:
                assert "deadlock" in str(error).lower()
                outcomes[-1].append("stuck")
    assert set(map(tuple, outcomes)) == {("ends", "ends"), ("stuck", "stuck")}


def test_an_all_reduce_joins_the_modules_that_have_its_channel():
    reducing = entry("x = f32[] parameter(0)  r = all-reduce(x), channel_id=1, to_apply=sum")
    group = hx.ModuleGroup([reducing, entry("x = f32[] parameter(0)"), reducing])
    assert values(group, [[1], [2], [4]]) == [[5], [2], [5]]


def test_asynchronous_collectives_may_be_started_in_different_orders():
    def side(*channels):
        starts = [
            f"s{n} = f32[] all-reduce-start(x), channel_id={n}, to_apply=sum" for n in channels
        ]
        dones = [f"d{n} = f32[] all-reduce-done(s{n})" for n in channels]
        body = "\n".join(["x = f32[] parameter(0)", *starts, *dones, "t = tuple(d1, d2)"])
        return entry(body, header=", is_scheduled=true")

    assert values(hx.ModuleGroup([side(1, 2), side(2, 1)]), [[1], [2]]) == [[3, 3], [3, 3]]


def test_a_start_can_be_carried_round_a_loop_to_its_done():
    start = "f32[] all-reduce-start({}), to_apply=sum"
    module = hx.parse(f"""HloModule m, replica_count=2\n{SUM}
    again {{ s = (pred[], f32[]) parameter(0)  ROOT go = get-tuple-element(s), index=0 }}
    turn {{ t = (pred[], f32[]) parameter(0)  begun = get-tuple-element(t), index=1
      d = f32[] all-reduce-done(begun)  anew = {start.format("d")}
      ROOT next = tuple(pred[] constant(false), anew) }}
    ENTRY main {{ x = f32[] parameter(0)  first = {start.format("x")}
      w = while(tuple(pred[] constant(true), first)), condition=again, body=turn
      last = get-tuple-element(w), index=1
      ROOT end = f32[] all-reduce-done(last) }}""")
    assert values(module, [np.array([1, 2])]) == [[6], [6]]


def test_one_program_sends_along_its_source_target_pairs():
    pairs = ', frontend_attributes={_xla_send_recv_source_target_pairs="{{0,1}, {1,2}}"}'
    lines = text_of(transfer("send", 1, "x") + transfer("recv", 1, "x"))
    module = entry(START + lines.replace("channel_id=1", f"channel_id=1{pairs}"))
    assert values(module, [np.array([10, 20, 30])]) == [[0], [10], [20]]
    with pytest.raises(hx.HloError, match="evaluate runs it as written"):
        hx.compare(module, module)


def test_a_send_without_a_recv_and_inputs_that_do_not_fit_are_named():
    with pytest.raises(hx.HloError, match="channel 1 has no recv"):
        values(entry(START + text_of(transfer("send", 1, "x"))))
    with pytest.raises(hx.HloError, match="a list of 3"):
        values(random_group(0).group(), [[1]])


@pytest.mark.parametrize(
    ("collective", "reason"),
    [
        ("all-gather(x), dimensions={0}, replica_groups={{0,1}}", r"gives \[8\], not f32\[4\]"),
        ("all-gather(x), dimensions={0}, replica_groups={{0,1},{1,2}}", "twice among its groups"),
        ("collective-permute(x), source_target_pairs={{0,1},{2,1}}", "twice among its sources"),
    ],
)
def test_a_collective_that_xla_would_reject_does_not_run(collective, reason):
    with pytest.raises(hx.HloError, match=reason):
        hx.evaluate(f"x = f32[4] parameter(0)\ny = f32[4] {collective}")
