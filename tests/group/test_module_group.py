import json

import pytest
from random_groups import SUM, text_of, transfer
from support import SHARED, needs_shared

import hloexplorer as hx

START = "x = f32[] parameter(0)  token = token[] after-all()\n"
SEND, RECV = (START + text_of(transfer(kind, 1, "x")) for kind in ("send", "recv"))
YES = "yes { s = f32[] parameter(0)  ROOT go = pred[] constant(true) }"


def module(body, callees="", header=""):
    return hx.parse(f"HloModule m{header}\n{callees}\nENTRY main {{\n{body}\n}}")


def called(body, *ops):
    """The body, inside these control flow ops from the innermost outwards."""
    callees = [YES]
    for n, op in enumerate(ops):
        callees.append(f"f{n} {{ {body}\n ROOT end{n} = f32[] constant(0) }}")
        tail = {"while": f"condition=yes, body=f{n}"}.get(op, f"to_apply=f{n}")
        tail = tail.replace("to_apply", "kind=kLoop, calls") if op == "fusion" else tail
        body = f"p{n} = f32[] parameter(0)  {op}{n} = f32[] {op}(p{n}), {tail}"
    return module(body, "\n".join(callees))


def names(places):
    return [f"{each.module}/{each.name}" for each in places]


def visited(group, root, states=None, **settings):
    calls = []
    group.visit_topological_order(root, lambda _, g: calls.append(names(g)), states, **settings)
    return calls


@pytest.fixture
def pair():
    return hx.ModuleGroup([module(SEND), module(RECV)])


@needs_shared
def test_the_conformance_case():
    folder = SHARED / "conformance" / "module-group"
    (record,) = json.loads((folder / "expected.json").read_text()).values()
    groups = [
        hx.ModuleGroup([hx.load(folder / file) for file in record["modules"]])
        for _ in range(record["trials"])
    ]
    assert len(groups[0].companion_sets) == record["companion_set_count"]
    assert {each.companion_sets for each in groups} == {groups[0].companion_sets}
    assert names(groups[0].companion_sets[0]) == [f"{n}/while" for n in range(10)]
    groups[0].verify()


def test_a_recv_precedes_its_send_and_that_the_recv_done(pair):
    assert names(pair.global_predecessors((0, "send.1"))) == ["0/x", "0/token", "1/recv.1"]
    assert names(pair.global_successors((0, "send.1"))) == ["0/send-done.1", "1/recv-done.1"]
    assert names(pair.root_instructions([(1, "main")])) == ["1/x", "1/got.1"]
    assert names(pair.channels[1]) == ["1/recv.1", "0/send.1", "1/recv-done.1", "0/send-done.1"]


def test_the_states_are_the_callers_and_last_across_calls(pair):
    states = {}
    assert visited(pair, (1, "recv.1"), states) == [["1/token"], ["1/recv.1"]]
    assert visited(pair, (0, "send.1"), states) == [["0/token"], ["0/x"], ["0/send.1"]]
    assert visited(pair, (0, "send.1"), states) == []


def test_an_error_from_the_callback_ends_the_visit(pair):
    states = {}
    with pytest.raises(ZeroDivisionError):
        pair.visit_topological_order((1, "recv.1"), lambda *_: 1 / 0, states)
    assert list(states.values()) == ["visiting"] * 2
    assert visited(pair, (1, "recv.1"), states) == [["1/token"], ["1/recv.1"]]


def test_a_channel_can_be_one_group(pair):
    calls = visited(pair, (1, "got.1"), send_recv_as_one_group=True)
    assert calls[-2:] == [names(pair.channels[1]), ["1/got.1"]]


def test_companions_carry_up_to_their_parents_and_share_their_edges():
    group = hx.ModuleGroup([called(body, "while", "call") for body in (SEND, RECV)])
    assert sorted(map(names, group.companion_sets)) == [
        ["0/call1", "1/call1"],
        ["0/while0", "1/while0"],
    ]
    assert names(group.global_predecessors((0, "call1"))) == ["0/p1", "1/p1"]
    assert visited(group, (1, "call1"))[-1] == ["0/call1", "1/call1"]


@pytest.mark.parametrize(("header", "count"), [("", 2), (", num_partitions=2", 1)])
def test_all_reduces_with_one_channel_id_are_a_group_unless_spmd(header, count):
    each = module(f"{START} total = all-reduce(x), channel_id=5, to_apply=sum", SUM, header)
    assert len(visited(hx.ModuleGroup([each, each]), (0, "total"))[-1]) == count


def test_one_module_can_hold_both_ends_if_shardings_part_them():
    ends = text_of(transfer("recv", 1, "x")[:2]).replace("=1", "=1, sharding={maximal device=3}")
    group = hx.ModuleGroup([module(f"{SEND}\n{ends}")])
    assert [group.device(end) for end in group.channels[1]] == [3, 0, 3, 0]


def test_host_transfers_are_no_channels():
    assert not hx.ModuleGroup([module(SEND.replace("=1", "=1, is_host_transfer=true"))]).channels


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        (
            [module(SEND)],
            "Channel 1 has no recv and no recv-done. It has only 'send.1' of module 0",
        ),
        (
            [module(SEND), module(RECV), module(SEND)],
            "Channel 1 has more than one send: 'send.1' of module 0, 'send.1' of module 2",
        ),
        (
            [module(SEND), module(RECV.replace("f32[]", "f32[2]"))],
            r"Channel 1 .* 'send.1' of module 0 sends f32\[\], and 'recv-done.1' .* f32\[2\]",
        ),
        (
            [called(SEND, "while"), called(RECV, "call", "while")],
            "Channel 1 .* 'recv.1' of module 1 is in a call in a while body, and 'send.1'",
        ),
        ([module(SEND), called(RECV, "fusion")], "Channel 1 has 'recv.1' of module 1 in 'f0'"),
        (
            [module(SEND + "\n" + RECV.removeprefix(START))],
            "Channel 1 has both 'send.1' of module 0 and 'recv.1' of module 0 on device 0",
        ),
        (
            [module(SEND + ", sharding={maximal device=7}"), module(RECV)],
            "'send.1' of module 0 on device 0, but 'send-done.1' of module 0 on device 7",
        ),
        (
            [module(f"{SEND} r = all-reduce(x), channel_id=1, to_apply=sum", SUM), module(RECV)],
            "Channel 1 is used both by the all-reduce 'r' of module 0 and by 'send.1'",
        ),
        ([module(SEND.replace(", channel_id=1", ""))], "'send.1' of module 0 needs a number"),
        (["text"], "takes a list of modules"),
    ],
)
def test_a_bad_channel_is_named_with_its_instructions(modules, message):
    with pytest.raises(hx.HloError, match=message):
        hx.ModuleGroup(modules)


def test_a_companion_set_has_one_member_a_device():
    second = RECV.replace("=1", "=2").replace(".1", ".2")
    bodies = [f"f{n} {{ {b}\n ROOT e = f32[] constant(0) }}" for n, b in enumerate((RECV, second))]
    calls = "p = f32[] parameter(0)  a = call(p), to_apply=f0  b = call(p), to_apply=f1"
    sender = called(SEND + "\n" + text_of(transfer("send", 2, "x")), "call")
    with pytest.raises(
        hx.HloError, match="'a' of module 1 and 'b' of module 1 are both on device 1"
    ):
        hx.ModuleGroup([sender, module(calls, "\n".join(bodies))])


def test_a_control_edge_makes_a_deadlock_and_its_removal_ends_it():
    sides = [
        module(START + text_of(transfer("send", a, "x") + transfer("recv", b, "x")))
        for a, b in ((1, 2), (2, 1))
    ]
    edges = [((0, "send.1"), (0, "recv.2")), ((1, "send.2"), (1, "recv.1"))]
    stuck = hx.ModuleGroup(sides).with_control_edge(*edges[0]).with_control_edge(*edges[1])
    with pytest.raises(hx.HloError) as caught:
        stuck.verify()
    assert str(caught.value).splitlines()[0] == (
        "Deadlock: 'recv.2' on device 0 waits for 'send.1' on device 0, which waits for 'recv.1' on "
        "device 1, which waits for 'send.2' on device 1, which waits for 'recv.2' on device 0."
    )
    stuck.without_control_edge(*edges[0]).verify()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.global_predecessors((0, "sned.1")), "Did you mean 'send.1'"),
        (lambda g: g.global_successors("send.1"), "Give a module's index, from 0 to 1"),
        (lambda g: g.verify([(0, "mian")]), "Did you mean"),
        (lambda g: g.with_control_edge((0, "x"), (1, "x")), "stays in one computation"),
        (lambda g: g.with_control_edge((0, "send.1"), (0, "x")), "cannot come before"),
        (lambda g: g.without_control_edge((0, "x"), (0, "token")), "no control edge"),
    ],
)
def test_mistakes_are_named(pair, call, message):
    with pytest.raises(hx.HloError, match=message):
        call(pair)
