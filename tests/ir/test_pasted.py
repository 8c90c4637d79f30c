"""Text as it is saved and pasted, and as other front ends and older XLAs write it."""

import re

import pytest
from support import formula

import hloexplorer as hx

BODY = """%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %r = f32[] add(%a, %b)
}

ENTRY %main (x: f32[4]) -> f32[] {
  %x = f32[4]{0} parameter(0), metadata={op_name="größe/層 HloModule x, a=1 ```"}
  %zero = f32[] constant(0)
  ROOT %total = f32[] reduce(%x, %zero), dimensions={0}, to_apply=%sum
}
"""
TEXT = "HloModule m, entry_computation_layout={(f32[4]{0})->f32[]}\n\n" + BODY
LOG = "I0000 00:00:1700000000.5 77 hlo_pass_pipeline.cc:42] "
FORMS = {
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("  ", "\t").replace(" = ", "\t=\t"),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0"),
    "wrapped after commas": lambda text: text.replace("), ", "),\n      "),
    "wrapped before commas": lambda text: text.replace(", to_apply", "\n , to_apply"),
    "wrapped operands": lambda text: text.replace("(%x, ", "(\n%x,\n"),
    "one line": lambda text: text.replace("\n", " "),
    "comments": lambda text: f"// CHECK: HloModule m, a=1\n/*\nHloModule old\n*/\n{text}// End",
    "commented log": lambda text: text.replace("  %zero =", f"  // {LOG}Hello\n  %zero ="),
    "fence": lambda text: f"```hlo\n{text}```",
    "open fence": lambda text: f"```\n{text}",
    "issue": lambda text: (
        f'My "HloModule is" odd:\n```python\nprint(jnp.ones(3))\n```\nIt\'s:\n~~~\n{text}~~~\nWhy?'
    ),
    "quoted reply": lambda text: re.sub("(?m)^", "> ", f"```\n{text}```"),
    "log lines": lambda text: (
        f'{LOG}Compiling "f\nloss = 0.5\n{text}{LOG}Done (in 3 s)\nloss = 0\n'
    ),
    "every line logged": lambda text: re.sub("(?m)^", LOG, text),
    "Python source": lambda text: f'import jax\nhlo = """\n{text}"""\nprint(hlo)\n',
    "repr": repr,
    "a notebook's output": lambda text: f"Out[3]: {text!r}",
    "traceback": lambda text: (
        f'{text}Traceback (most recent call last):\n  File "a.py"\n    y = f(x)\nValueError: no\n'
    ),
}


@pytest.mark.parametrize("text", [TEXT, BODY], ids=["header", "bare"])
@pytest.mark.parametrize("form", FORMS)
def test_it_reads_as_the_clean_text_does(form, text):
    assert hx.parse(FORMS[form](text)) == hx.parse(text)


@pytest.mark.parametrize("prefix", ["[rank0]: ", "E   ", "2025-01-01T10:00:{:02}.5Z "])
def test_a_launchers_prefix_on_every_line_is_skipped(prefix):
    lines = (prefix.format(n) + line for n, line in enumerate(TEXT.splitlines(keepends=True)))
    assert hx.parse("".join(lines)) == hx.parse(TEXT)


@pytest.mark.parametrize("start", ["INFO:root:the module is ", 'hlo = """', 'auto s = R"('])
def test_a_header_may_follow_other_text_on_its_line(start):
    assert hx.parse(f'{start}{TEXT.rstrip()})";') == hx.parse(TEXT)


@pytest.mark.parametrize("form", ["issue", "log lines", "every line logged", "mark and CRLF"])
def test_an_error_has_its_place_in_the_pasted_text(form):
    text = FORMS[form](TEXT.replace("%zero)", "%zer0)"))
    with pytest.raises(hx.HloError, match="Did you mean 'zero'") as caught:
        hx.parse(text)
    assert text.splitlines()[caught.value.line - 1][caught.value.column - 1 :].startswith("%zer0")


def test_a_cut_off_text_is_never_read_as_a_smaller_module():
    for length in range(len(TEXT.rstrip())):
        with pytest.raises(hx.HloError):
            hx.parse(TEXT[:length])


@pytest.mark.parametrize(
    "text",
    [
        "HloModul m, replica_count=2\n" + BODY,
        "x f32[] parameter(0)\ny = f32[] constant(1)",
        "x = f32[] parameter(0)\ny f32[] negate(x)",
        "x = f32[] parameter(0)\nsome words\ny = f32[] negate(x)",
        TEXT + "some words\nother { c = f32[] constant(1) }",
    ],
    ids=range(5),
)
def test_damaged_hlo_is_not_skipped_as_if_it_were_a_log(text):
    with pytest.raises(hx.HloError, match=r"^line \d"):
        hx.parse(text)


def test_bare_instructions_among_other_text():
    text = "The bad part:\n  x = f32[] parameter(0)\n  y = f32[] negate(x)\nAny ideas?\n"
    assert formula(hx.parse(text)) == "negate(x)"


def test_lines_copied_from_a_dump_get_parameters_for_their_inputs():
    module = hx.parse("%s = f32[4] add(f32[4] %a, f32[4] %b)\n%t = f32[4] add(f32[4] %s, %a)")
    assert formula(module) == "add(add(a, b), a)"
    assert [each.name for each in module.entry.parameters] == ["a", "b"]


OLD_TENSORFLOW = """HloModule cluster_0__XlaCompiledKernel_true__XlaNumResourceArgs_0_.9:

ENTRY %cluster_0.9 (arg0.1: f32[2]) -> (f32[2]) {
  %arg0.1 = f32[2]{0} parameter(0), parameter_replication={false}, metadata={op_name="XLA_Args"}
  %constant.2 = f32[2]{0} constant(f32[2] {1, 2}), metadata={op_type="Const" op_name="w"}
  %add.3 = f32[2]{0} add(f32[2]{0} %arg0.1, f32[2]{0} %constant.2), sharding={maximal device=0}
  ROOT %tuple.4 = (f32[2]{0}) tuple(f32[2]{0} %add.3), metadata={op_name="XLA_Retvals"}
}
"""
PYTORCH = """[ScheduleSyncTensorsGraph]
TensorsGraphInfo:
  mark_step (/torch_xla/core/xla_model.py:949)
  <module> (train.py:12)

Root Hashes: (4f2a)

## BEGIN_GRAPH
HloModule IrToHlo.5, entry_computation_layout={(f32[2]{0:T(128)})->(f32[2]{0:T(128)})}

ENTRY %IrToHlo.5 (p0.1: f32[2]) -> (f32[2]) {
  %p0.1 = f32[2]{0:T(128)} parameter(0), metadata={op_type="xla__device_data" source_file="f@t.py"}
  %constant.2 = f32[2]{0} constant({1, 2}), metadata={op_type="prim__Constant"}
  %add.3 = f32[2]{0} add(f32[2]{0:T(128)} %p0.1, f32[2]{0} %constant.2)
  ROOT %tuple.4 = (f32[2]{0}) tuple(f32[2]{0} %add.3)
}

Graph Hash: 9c1e

## END_GRAPH
"""


def test_other_front_ends():
    assert formula(hx.parse(OLD_TENSORFLOW)) == "tuple(add(arg0.1, {1, 2}))"
    assert formula(hx.parse(PYTORCH)) == "tuple(add(p0.1, {1, 2}))"
