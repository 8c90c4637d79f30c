"""Verifying a group of 64 modules of 500 instructions, and its reachability, against parsing it."""

import random

from measure import median_seconds, print_table

import hloexplorer as hx

MODULES, INSTRUCTIONS, ROUNDS = 64, 500, 10


def module_text(device: int) -> str:
    """Arithmetic between turns of a ring, so that a late instruction waits for many devices."""
    rng, values = random.Random(device), ["x"]
    lines = ["x = f32[8] parameter(0)", "tok = token[] after-all()"]
    for turn in range(ROUNDS):
        out, back = (turn * MODULES + n % MODULES + 1 for n in (device, device - 1))
        lines += [
            f"recv.{turn} = (f32[8], u32[], token[]) recv(tok), channel_id={back}",
            f"send.{turn} = (f32[8], u32[], token[]) send({values[-1]}, tok), channel_id={out}",
            f"sent.{turn} = token[] send-done(send.{turn}), channel_id={out}",
            f"came.{turn} = (f32[8], token[]) recv-done(recv.{turn}), channel_id={back}",
            f"got.{turn} = f32[8] get-tuple-element(came.{turn}), index=0",
        ]
        values.append(f"got.{turn}")
        while len(lines) < (turn + 1) * INSTRUCTIONS // ROUNDS:
            lines.append(f"v.{len(lines)} = f32[8] add({values[-1]}, {rng.choice(values)})")
            values.append(f"v.{len(lines) - 1}")
    return "\n".join([f"HloModule device_{device}", "ENTRY main {", *lines, "}"])


def main() -> None:
    texts = list(map(module_text, range(MODULES)))
    modules = list(map(hx.parse, texts))

    def analyse() -> object:
        group = hx.ModuleGroup(modules)
        group.verify()
        return group.reachability()

    parsing, analysing = median_seconds(lambda: list(map(hx.parse, texts)), analyse)
    figures = f"{analysing:.2f} s", f"{parsing:.2f} s", f"{analysing / parsing:.1f}"
    print_table(["Metadata, verify and reachability", "Parse", "Ratio"], [figures])


if __name__ == "__main__":
    main()
