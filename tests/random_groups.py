"""Random module groups, with the edges that they were built from."""

import random
from itertools import count
from typing import NamedTuple

import hloexplorer as hx

SUM = "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }"


class Drawn(NamedTuple):
    texts: list[str]
    edges: list[tuple[tuple[int, str], tuple[int, str]]]
    """Between the entries' instructions, each as a module's index and a name."""
    ties: list[list[tuple[int, str]]]
    """The entries' instructions that run as one."""

    def group(self):
        return hx.ModuleGroup(map(hx.parse, self.texts))


def transfer(kind, channel, data):
    """The lines of one end of a channel, with the name and the operands of each."""
    start, done = f"{kind}.{channel}", f"{kind}-done.{channel}"
    operands = [data, "token"] if kind == "send" else ["token"]
    result = "token[]" if kind == "send" else "(f32[], token[])"
    tail = f", channel_id={channel}"
    lines = [
        (start, f"(f32[], u32[], token[]) {kind}", operands, tail),
        (done, f"{result} {kind}-done", [start], tail),
    ]
    got = (f"got.{channel}", "f32[] get-tuple-element", [done], ", index=0")
    return lines + [got] * (kind == "recv")


def text_of(lines):
    return "\n".join(f"{name} = {op}({', '.join(on)}){tail}" for name, op, on, tail in lines)


def random_group(seed, modules=3, events=6, arithmetic=2, shuffled=True):
    """Each module takes its part in the events in an order of its own, which may deadlock."""
    rng, serial = random.Random(seed), count()
    parts, edges, ties = [[] for _ in range(modules)], [], []
    for channel in range(1, events + 1):
        a, b = rng.sample(range(modules), 2)
        event = rng.choice(["transfer", "transfer", "transfer", "loop", "all-reduce"])
        parts[a].append((event, "send", channel))
        parts[b].append((event, "recv", channel))
        if event == "transfer":
            edges += [((b, f"recv.{channel}"), (a, f"send.{channel}"))]
            edges += [((a, f"send.{channel}"), (b, f"recv-done.{channel}"))]
        else:
            ties.append([(a, f"{event}.{channel}"), (b, f"{event}.{channel}")])
    texts = []
    for index, own in enumerate(parts):
        if shuffled:
            rng.shuffle(own)
        callees, values = [SUM], ["x"]
        lines = [("token", "token[] after-all", [], "")]
        for event, kind, channel in own:
            for _ in range(arithmetic):
                operands = [values[-1], rng.choice(values)]
                values.append(f"v.{next(serial)}")
                lines.append((values[-1], "f32[] add", operands, ""))
            data, name = rng.choice(values[-3:]), f"{event}.{channel}"
            if event == "transfer":
                new = transfer(kind, channel, data)
            elif event == "all-reduce":
                new = [(name, "f32[] all-reduce", [data], f", channel_id={channel}, to_apply=sum")]
            else:
                callees.append(_loop_callees(kind, channel))
                tail = f", condition=again.{channel}, body=body.{channel}"
                zero = (f"zero.{channel}", "f32[] subtract", [data, data], "")
                new = [zero, (name, "f32[] while", [zero[0]], tail)]
            if rng.random() < 0.4:
                (first, op, operands, tail), earlier = new[0], rng.choice(lines)[0]
                new[0] = first, op, operands, f"{tail}, control-predecessors={{{earlier}}}"
                edges.append(((index, earlier), (index, first)))
            lines += new
            values += [new[-1][0]] * new[-1][1].startswith("f32")
        lines.append(("result", "f32[] negate", [values[-1]], ""))
        edges += [((index, each), (index, name)) for name, _, on, _ in lines for each in on]
        body = f"x = f32[] parameter(0)\n{text_of(lines)}"
        texts.append("\n".join([f"HloModule m{index}", *callees, "ENTRY main {", body, "}"]))
    return Drawn(texts, edges, ties)


def _loop_callees(kind, n):
    lines = [("token", "token[] after-all", [], ""), *transfer(kind, n, f"i.{n}")]
    inside = text_of(lines).replace("token)", f"t.{n})").replace("token =", f"t.{n} =")
    return f"""again.{n} {{ j.{n} = f32[] parameter(0)
  ROOT go.{n} = pred[] compare(j.{n}, f32[] constant(2)), direction=LT }}
body.{n} {{ i.{n} = f32[] parameter(0)\n{inside}
  ROOT next.{n} = f32[] add(i.{n}, f32[] constant(1)) }}"""
