"""XLA's parser is the oracle: it must make the same of what we print as of the original."""

import gzip

import jax
import pytest
from support import DUMPS, GALLERY, SHARED, needs_shared

import hloexplorer as hx
from hloexplorer.xla import jax_api

EVERYTHING = r"""
HloModule every.thing, is_scheduled=true, input_output_alias={ {0}: (0, {}, may-alias) }, num_partitions=2, frontend_attributes={mode="a, b}"}

%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %r = f32[] add(f32[] %a, f32[] %b)
}

%elsewhere (p: f32[4,2]) -> f32[4,2] {
  %p = f32[4,2]{1,0} parameter(0)
  ROOT %n = f32[4,2]{1,0} negate(%p)
}, execution_thread="host"

ENTRY %main {
  %x = f32[4,2]{1,0} parameter(0), sharding={devices=[2,1]<=[2]}, metadata={op_name="jit(f)/é \"q\" // no comment" source_file="/a/b.py" source_line=3}
  %tiled = bf16[8,128]{1,0:T(8,128)(2,1)S(1)} parameter(1)
  %bounded = s32[<=5]{0} parameter(2)
  %odd = f32[5]{0} constant({-0, nan(0x12345), -inf, 1.00000012, 1e-45})
  %z = c64[] constant((1, -2.5))
  %pair = (s32[], pred[2]{0}) constant((7, {true, false}))
  %none = f32[0,2]{1,0} constant({ })
  %start = f32[4,2]{1,0} all-reduce-start(%x), channel_id=1, replica_groups=[1,2]<=[2], use_global_device_ids=true, to_apply=%sum, backend_config={"collective_backend_config":{"is_sync":false}}
  %call = f32[4,2]{0,1} custom-call(%x), custom_call_target="f<\n>", literal=s32[2]{0} {1, 2}, backend_config="raw \\ text", control-predecessors={%start}
  %done = f32[4,2]{1,0} all-reduce-done(%start)
  %away = ((f32[4,2]{1,0}), f32[4,2]{1,0}, s32[]) async-start(%done), async_execution_thread="host", calls=%elsewhere
  %back = f32[4,2]{1,0} async-done(%away)
  %tok = token[] after-all()
  ROOT %out = (f32[4,2]{1,0}, f32[4,2]{0,1}, f32[5]{0}, c64[], token[], /*index=5*/s32[<=5]{0}) tuple(%back, %call, %odd, %z, %tok, /*index=5*/%bounded)
}
"""

SHORTHAND = """
HloModule short
ENTRY main {
  t = transpose(f32[2,3] parameter(0)), dimensions={1,0}
  ROOT r = f32[3] reduce(t, f32[] constant(0)), dimensions={1}, to_apply=sum
}
""".replace("ENTRY", "sum { ROOT s = add(f32[] parameter(0), f32[] parameter(1)) }\nENTRY")


def as_xla_prints(text):
    return jax_api.proto_to_text(jax_api.text_to_proto(text))


def assert_round_trips(text):
    module = hx.parse(text, verify=False)
    assert as_xla_prints(str(module)) == as_xla_prints(text)
    assert hx.parse(str(module), verify=False) == module


def test_nothing_is_lost():
    hx.parse(EVERYTHING)
    assert_round_trips(EVERYTHING)


def test_shapes_left_out_and_instructions_written_in_place():
    module = hx.parse(SHORTHAND)
    assert str(module.entry.instructions["t"].shape) == "f32[3,2]{0,1}"
    assert [each.opcode for each in module.entry.instructions.values()] == [
        "parameter", "transpose", "constant", "reduce",
    ]  # fmt: skip
    as_xla_prints(str(module))


TUPLE_ELEMENTS = """HloModule m
e { t = (f32[], (f32[], s32[])) parameter(0)
    a = f32[] add(%t#0, %t#1#0)
    b = f32[] add(f32[] %t#0, t#0)
    ROOT c = (f32[], f32[], (f32[], s32[])) tuple(a, b, t#1) }"""


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="older XLA may not read %tuple#0")
def test_tuple_elements_mean_what_they_mean_to_xla():
    assert_round_trips(TUPLE_ELEMENTS)


def test_tuple_elements_as_xlas_dumps_write_them():
    text = TUPLE_ELEMENTS
    assert hx.parse(text).entry.instructions["b"].operands == ("t_0", "t_0")
    as_xla_prints(str(hx.parse(text)))
    assert len(hx.parse(text.replace("b ", "t_0 ").replace("b,", "t_0,")).entry.instructions) == 7
    with pytest.raises(hx.HloError, match=r"line 3, .* has no element 7"):
        hx.parse(text.replace("#1#0", "#7"))


def test_every_file_of_a_real_dump(tmp_path):
    import jax
    import jax.numpy as jnp

    def step(x, _):
        return jax.lax.cond(x[0, 0] > 0, jax.nn.softmax, lambda y: jnp.sort(y @ y), x), x.argmax()

    lowered = jax.jit(lambda x: jax.lax.scan(step, x, length=3)).lower(jnp.ones((8, 8)))
    lowered.compile({"xla_dump_to": str(tmp_path), "xla_dump_hlo_pass_re": ".*"})
    files = sorted(tmp_path.glob("*.after_*.before_*.txt"))
    assert len(files) > 10
    for file in files:
        assert as_xla_prints(str(hx.load(file))) == as_xla_prints(file.read_text())


def test_an_unknown_op_and_attribute_survive():
    line = "%y = f32[2]{0} warp-drive(%x), factor={[9], \"}\"}, groups=mesh['a'=2] {'a'}"
    assert line in str(hx.parse(f"x = f32[3] parameter(0)\n{line}"))


def test_source_tables_survive():
    import jax.numpy as jnp

    text = str(hx.from_jax(jnp.cumsum, jnp.ones(3)))
    assert "StackFrames" in text
    assert_round_trips(text)


@pytest.mark.parametrize("path", sorted(GALLERY.glob("*.hlo")), ids=lambda path: path.name)
def test_gallery(path):
    assert_round_trips(path.read_text())


@needs_shared
@pytest.mark.parametrize("name", DUMPS)
def test_real_dumps(name):
    content = (SHARED / "dumps" / name).read_bytes()
    assert_round_trips((gzip.decompress(content) if name.endswith(".gz") else content).decode())


@needs_shared
def test_the_inputs_of_xlas_own_tests():
    paths = sorted((SHARED / "conformance").rglob("*.hlo"))
    assert paths
    for path in paths:
        assert_round_trips(path.read_text())


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("reduce", "\x1b[01;31m\x1b[Kreduce\x1b[m\x1b[K"),
        lambda text: text.replace(", ", ",\n   "),
        lambda text: text.replace(", ", "\n   , "),
        lambda text: text.replace(" = ", "=").replace("(", "( "),
        lambda text: text.replace("\n", ' // note, with a } and a "\n'),
        lambda text: text.replace(" = ", " /* x */ = "),
        lambda text: " ".join(line for line in text.splitlines() if "//" not in line),
    ],
)
def test_spacing_and_comments_change_nothing(resave):
    text = (GALLERY / "attention.hlo").read_text().partition("\n")[2]
    assert hx.parse(resave(text)) == hx.parse(text)
