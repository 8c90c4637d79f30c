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


def test_why_not_names_the_later_step_that_does_rewrite_it():
    module = entry("""x = f32[] parameter(0)  e = exponential(x)
        s = add(e, f32[] constant(0))  y = log(s)""")
    explorer = hx.explore(module, passes=["algsimp"])
    explorer.centre_on("y")
    answer = explorer._tools.show("Why not?")._checks.value
    assert "leaves y alone" in answer and "at step 2, algsimp does rewrite it: log_of_exp" in answer


def test_an_edit_with_a_mistyped_opcode_is_applied_with_a_warning():
    explorer = hx.explore(entry("x = f32[] parameter(0)  y = sine(x)"))
    panel = explorer._tools.show("Edit HLO")
    panel._text.value = "x = f32[] parameter(0)\ny = f32[] exp(x)\nz = f32[] brand-new-op(y)"
    panel._apply()  # A click on the button comes after leaving the box, which has applied it.
    assert explorer.trace.before.entry.root.opcode == "brand-new-op"
    assert "exponential" in panel._error.value and "brand" not in panel._error.value


def test_an_instruction_cannot_be_moved_in_an_order_that_later_steps_change():
    explorer = hx.explore(gallery("overlap"), passes=["schedule-postprocessing"])
    explorer.centre_on("hidden")
    panel = explorer._tools.show("Schedule")
    panel._moves["Earliest"].click()
    assert not panel._moves["Later"].disabled
    explorer.step, steps = 0, explorer.trace.steps
    panel._move("hidden", "x_start")
    assert all(each.disabled for each in panel._moves.values()) and explorer.trace.steps == steps
