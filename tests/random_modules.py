"""Random small modules, in which many of the rules find something to do.

All values are s32, so that regrouping changes no bit and any difference is a fault.
"""

import math
import random

import hloexplorer as hx
from hloexplorer.ir.attributes import ints_text


class _Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.parameters = [], 0

    def emit(self, dims, operation, dtype="s32"):
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {dtype}{list(dims)} {operation}")
        return name, tuple(dims)

    def number(self, low=-2, high=4):
        return self.emit((), f"constant({self.random.randint(low, high)})")[0]

    def some_dims(self):
        return [self.random.randint(1, 4) for _ in range(self.random.randint(1, 3))]

    def some_axes(self, dims):
        return sorted(self.random.sample(range(len(dims)), self.random.randint(1, len(dims))))

    def leaf(self, dims):
        kind = self.random.random()
        if kind < 0.25:
            return self.emit(dims, f"broadcast({self.number()}), dimensions={{}}")
        if kind < 0.35 and dims:
            return self.emit(dims, f"iota(), iota_dimension={self.random.randrange(len(dims))}")
        self.parameters += 1
        return self.emit(dims, f"parameter({self.parameters - 1})")

    def binary(self, x, dims):
        opcode = self.random.choice(
            [
                "add",
                "add",
                "subtract",
                "multiply",
                "multiply",
                "divide",
                "remainder",
                "maximum",
                "minimum",
                "and",
                "or",
            ]
        )
        operands = [x, self.random.choice([x, self.leaf(dims)[0], self.leaf(dims)[0]])]
        self.random.shuffle(operands)
        return self.emit(dims, f"{opcode}({', '.join(operands)})")

    def negate(self, x, dims):
        return self.emit(dims, f"{self.random.choice(['negate', 'copy', 'not'])}({x})")

    def select(self, x, dims):
        y, direction = self.leaf(dims)[0], self.random.choice(["EQ", "NE", "LT", "GE", "GT"])
        test = self.emit(dims, f"compare({x}, {y}), direction={direction}", "pred")[0]
        return self.emit(dims, f"select({test}, {y}, {x})")

    def broadcast(self, x, dims):
        axis = self.random.randint(0, len(dims))
        wide = [*dims[:axis], self.random.randint(1, 3), *dims[axis:]]
        return self.emit(
            wide,
            f"broadcast({x}), dimensions={ints_text(n for n in range(len(wide)) if n != axis)}",
        )

    def reshape(self, x, dims):
        size, new = math.prod(dims), []
        for _ in range(self.random.randint(0, 2)):
            new.append(self.random.choice([n for n in (1, *dims, 2, 3) if size % n == 0]))
            size //= new[-1]
        return self.emit([*new, size], f"reshape({x})")

    def transpose(self, x, dims):
        order = self.random.sample(range(len(dims)), len(dims))
        return self.emit([dims[n] for n in order], f"transpose({x}), dimensions={ints_text(order)}")

    def reverse(self, x, dims):
        return self.emit(dims, f"reverse({x}), dimensions={ints_text(self.some_axes(dims))}")

    def slice(self, x, dims):
        starts = [self.random.choice([0, self.random.randrange(n)]) for n in dims]
        stops = [
            self.random.choice([n, self.random.randint(s + 1, n)])
            for s, n in zip(starts, dims, strict=True)
        ]
        ranges = [
            range(a, b, self.random.choice([1, 1, 1, 2]))
            for a, b in zip(starts, stops, strict=True)
        ]
        text = ", ".join(f"[{r.start}:{r.stop}:{r.step}]" for r in ranges)
        return self.emit([len(r) for r in ranges], f"slice({x}), slice={{{text}}}")

    def pad(self, x, dims):
        choices = [(0, 0, 0), (0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 2, 0), (0, 0, 1), (-1, 1, 0)]
        amounts = [self.random.choice(choices) for _ in dims]
        padded = [
            n + low + high + (n - 1) * gap
            for n, (low, high, gap) in zip(dims, amounts, strict=True)
        ]
        text = "x".join("_".join(map(str, each)) for each in amounts)
        return self.emit(padded, f"pad({x}, {self.number(0, 1)}), padding={text}")

    def concatenate(self, x, dims):
        axis = self.random.randrange(len(dims))
        parts = [
            x,
            *(
                self.random.choice([x, self.leaf(dims)[0]])
                for _ in range(self.random.randint(1, 2))
            ),
        ]
        self.random.shuffle(parts)
        joined = [n * len(parts) if i == axis else n for i, n in enumerate(dims)]
        return self.emit(joined, f"concatenate({', '.join(parts)}), dimensions={{{axis}}}")

    def dynamic(self, x, dims):
        sizes = [self.random.randint(1, n) for n in dims]
        starts = ", ".join(self.number(0, n - size) for n, size in zip(dims, sizes, strict=True))
        if self.random.random() < 0.5:
            return self.emit(
                sizes, f"dynamic-slice({x}, {starts}), dynamic_slice_sizes={ints_text(sizes)}"
            )
        return self.emit(dims, f"dynamic-update-slice({x}, {self.leaf(sizes)[0]}, {starts})")

    def reduce(self, x, dims):
        axes = self.some_axes(dims)
        kept = [n for axis, n in enumerate(dims) if axis not in axes]
        return self.emit(
            kept, f"reduce({x}, {self.number(0, 0)}), dimensions={ints_text(axes)}, to_apply=sum"
        )

    def window(self, x, dims):
        sizes, lows = (
            [self.random.choice([1, n]) for n in dims],
            [self.random.choice([0, 0, 1]) for _ in dims],
        )
        window = f"size={'x'.join(map(str, sizes))} pad={'x'.join(f'{low}_0' for low in lows)}"
        places = [n + low - size + 1 for n, low, size in zip(dims, lows, sizes, strict=True)]
        return self.emit(
            places, f"reduce-window({x}, {self.number(0, 0)}), window={{{window}}}, to_apply=sum"
        )

    def dot(self, x, dims):
        shared = self.random.sample(range(len(dims)), self.random.randint(0, len(dims)))
        count, extra = (
            self.random.randint(0, len(shared)),
            self.some_dims()[: self.random.randint(0, 1)],
        )
        y = self.leaf([*(dims[n] for n in shared), *extra])[0]
        sides = [
            (x, shared, [n for axis, n in enumerate(dims) if axis not in shared]),
            (y, range(len(shared)), extra),
        ]
        self.random.shuffle(sides)
        numbers = ", ".join(
            f"{side}_batch_dims={ints_text(axes[:count])}, {side}_contracting_dims={ints_text(axes[count:])}"
            for side, (_, axes, _) in zip(("lhs", "rhs"), sides, strict=True)
        )
        result = [*(dims[n] for n in shared[:count]), *sides[0][2], *sides[1][2]]
        return self.emit(result, f"dot({sides[0][0]}, {sides[1][0]}), {numbers}")


def random_module(seed, length=7):
    maker = _Maker(seed)
    any_rank = [
        maker.binary,
        maker.binary,
        maker.negate,
        maker.select,
        maker.broadcast,
        maker.reshape,
    ]
    arrays = [maker.transpose, maker.reverse, maker.slice, maker.pad, maker.concatenate]
    arrays += [maker.dynamic, maker.reduce, maker.window, maker.dot, maker.slice]
    value = maker.leaf(maker.some_dims())
    for _ in range(length):
        is_large = math.prod(value[1]) > 200 or len(value[1]) > 4
        value = maker.random.choice(
            [maker.reduce] if is_large else any_rank + arrays * bool(value[1])
        )(*value)
    adder = "sum { a = s32[] parameter(0)  b = s32[] parameter(1)  r = s32[] add(a, b) }"
    return hx.parse("\n".join([adder, "ENTRY main {", *maker.lines, "}"]))
