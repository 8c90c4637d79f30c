import re

import pytest
from support import DUMPS, SHARED, needs_shared

import hloexplorer as hx
from hloexplorer.ir import opcodes
from hloexplorer.ir.opcode_typos import typo_warnings
from hloexplorer.render.glossary import UNKNOWN, op_sentence

# Where XLA's name in C++ is not its name in HLO text.
SPELLINGS = {
    "clz": "count-leading-zeros",
    "cos": "cosine",
    "exp": "exponential",
    "expm1": "exponential-minus-one",
    "log1p": "log-plus-one",
    "optimization-barrier": "opt-barrier",
    "population-count": "popcnt",
    "sin": "sine",
    "top-k": "topk",
}


def unexplained(names):
    assert names
    return sorted(name for name in names if op_sentence(name) == UNKNOWN)


def test_every_opcode_of_the_installed_xla():
    from jaxlib import _hlo

    members = [name[1:] for name in dir(_hlo.HloOpcode) if re.match("k[A-Z]", name)]
    names = [re.sub("(?<=.)([A-Z])", r"-\1", member).lower() for member in members]
    spelled = [SPELLINGS.get(name, name) for name in names]
    assert unexplained(spelled) == []
    assert typo_warnings(spelled) == []


def test_every_opcode_that_we_have_facts_about():
    sets = [each for each in vars(opcodes).values() if isinstance(each, frozenset)]
    assert unexplained(frozenset().union(*sets) - opcodes.CALLEE_ATTRIBUTES) == []


@needs_shared
@pytest.mark.parametrize("name", DUMPS)
def test_every_opcode_of_a_real_dump(name):
    module = hx.load(SHARED / "dumps" / name, verify=False)
    assert unexplained({each.opcode for each in module.all_instructions()}) == []


def test_asynchronous_forms_are_derived():
    assert "gives each one piece" in op_sentence("reduce-scatter-start")
    assert "between fusion-start and fusion-done" in op_sentence("fusion-update")
    assert "that copy-start began" in op_sentence("copy-done")
    assert unexplained(["teleport", "teleport-done", "recv-done"]) == ["teleport", "teleport-done"]
