"""Exported tests, under a real FileCheck."""

import tempfile
from pathlib import Path

import pytest
from filecheck.main import main as filecheck
from support import DUMPS, GALLERY, dump_trace, needs_shared

import hloexplorer as hx
from hloexplorer.passes.catalogue import entries
from hloexplorer.xla import jax_api


def holds(test, output):
    with tempfile.TemporaryDirectory() as folder:
        checks, printed = Path(folder, "test.hlo"), Path(folder, "output")
        checks.write_text(test, encoding="utf-8")
        printed.write_text(output, encoding="utf-8")
        with pytest.raises(SystemExit) as end:
            filecheck(["filecheck", str(checks), "--input-file", str(printed)])
        return end.value.code == 0


def assert_tests_the_pass(trace, number):
    test, step = hx.export_test(trace, number), trace.steps[number - 1]
    a_pass = trace.pipeline.passes[step.pass_index]
    options = {**trace.pipeline.options_for(a_pass), "disabled_rules": ()}
    small = hx.run_passes(hx.parse(test), [a_pass], **options)
    assert step.rule_name in [each.rule_name for each in small.steps]
    assert holds(test, str(small.after)), test
    assert holds(test, jax_api.proto_to_text(jax_api.text_to_proto(str(small.after)))), test
    assert not holds(test, str(small.before)), test
    return small.before


@pytest.mark.parametrize("path", sorted(GALLERY.glob("*.hlo")), ids=lambda path: path.stem)
def test_every_step_of_the_gallery(path):
    trace = hx.run_passes(hx.load(path))
    assert trace.changed
    for number in range(1, len(trace.steps) + 1):
        assert_tests_the_pass(trace, number)


@pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.rule.name)
def test_every_rule(entry):
    trace = entry.example_trace()
    assert_tests_the_pass(trace, 1 + [step.rule for step in trace.steps].index(entry.rule))


@needs_shared
@pytest.mark.parametrize("rule_name", ["fuse_diamond", "remove_dead_computation", "merge_reshapes"])
def test_a_step_of_a_real_dump_comes_out_small(rule_name):
    trace = dump_trace(DUMPS[0])
    number = 1 + [step.rule_name for step in trace.steps].index(rule_name)
    assert assert_tests_the_pass(trace, number).instruction_count < 20
