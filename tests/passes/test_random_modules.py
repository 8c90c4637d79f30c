import pytest
from as_written import seeded_inputs, verdict
from random_modules import random_module

import hloexplorer as hx
from hloexplorer.ir.verifier import verify

EVERYTHING_ON = {
    "use_associative_reordering": True,
    "associative_reordering_threshold": 1.0,
    "raise_slice_and_reduce_through_dot": True,
    "raise_slice_and_reduce_through_dot_threshold": 1.0,
    "supports_non_canonical_dots": True,
    "enable_move_dot_param_to_rhs": True,
    "enable_unconditional_reduce_of_concat_replacement": True,
}


def rewritten(seed):
    return hx.run_passes(random_module(seed), **(EVERYTHING_ON if seed % 2 else {}))


def test_the_pipeline_settles_on_a_well_formed_module():
    fired = set()
    for seed in range(400):
        trace = rewritten(seed)
        verify(trace.after)
        fired |= {step.rule_name for step in trace.steps}
    assert len(fired) > 80


@pytest.mark.parametrize("seed", range(40))
def test_the_pipeline_keeps_every_bit(seed):
    trace = rewritten(seed)
    assert verdict(trace, seeded_inputs(trace, range(2))) == "identical"
