from support import entry, gallery

import hloexplorer as hx


def test_a_broken_rule_leaves_an_explorer_of_the_steps_before_it():
    @hx.rule("sine(A)")
    def fails_on_sines(at, a):
        raise ValueError("<b>no</b>")

    module = entry("x = f32[] parameter(0)  y = add(x, f32[] constant(0))  z = sine(y)")
    explorer = hx.explore(module, passes=["algsimp", fails_on_sines])
    assert [step.rule_name for step in explorer.trace.steps] == ["add_zero"]
    assert "ValueError: &lt;b&gt;no" in explorer.children[1].value


def test_a_shorter_trace_opens_at_the_step_asked_for():
    explorer = hx.explore(gallery("attention"))
    explorer.step = len(explorer.trace.steps)
    explorer.show(hx.run_passes(gallery("rms_norm")))
    assert explorer.step == 0
