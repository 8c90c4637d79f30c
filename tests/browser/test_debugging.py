"""The real compiler's trace, blame, values and extraction, in JupyterLab."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


def test_a_real_trace_has_a_chart_places_and_a_zoom(lab):
    lab.run_cells('hx.xla_trace(lambda x: (x / 3, jnp.sin(x / 7)), jnp.ones(4), target="cpu")')
    explorer = lab.explorer()
    root = explorer.root
    expect(root.locator(".hx-pipeline").first).to_contain_text("simplification")
    root.locator('.hx-picture [data-key="1"]').click()
    explorer.expect_step(1)
    expect(explorer.card).to_contain_text("place 1 of")
    expect(explorer.before.locator(".node.removed").first).to_contain_text("divide")
    expect(explorer.after.locator(".node.new").first).to_contain_text("multiply")
    explorer.press("Changes")
    root.locator(".hx-tool-panel select").select_option(index=1)
    expect(explorer.card).to_contain_text("place 2 of")
    explorer.press("Zoom")
    explorer.press("Replay our pass on this input")
    expect(root.locator(".hx-zoom")).to_contain_text("reaches the same module")
    expect(root.locator(".hx-explorer .hx-card")).to_contain_text("The passes make")


def test_a_real_kernel_has_a_history_a_stack_and_a_pass_that_opens(lab):
    lab.run_cells(
        "def shift(i, t):\n    return t.at[i].add(t[i + 1])",
        'trace = hx.xla_trace(lambda t: jax.lax.fori_loop(0, 5, shift, t), jnp.ones(8), target="cpu")',
        'e = hx.explore(trace)\ne.step = trace.step_of("copy-insertion")\ne',
    )
    explorer = lab.explorer()
    root = explorer.root
    explorer.after.locator(".node.new", has_text="copy").first.click()
    explorer.press("History")
    expect(root.locator(".hx-origin")).to_contain_text("was made by copy-insertion")
    root.locator(".hx-search input").fill("dynamic-update-slice")
    root.locator('.hx-found [role="option"]').first.click()
    expect(explorer.inspector.locator(".hx-python")).to_have_text("return t.at[i].add(t[i + 1])")
    explorer.inspector.locator(".hx-stack summary").click()
    expect(explorer.inspector.locator(".hx-stack > div").first).to_be_visible()
    explorer.press("Zoom")
    root.locator("button", has_text="inside this pass").click()
    expect(root.locator(".hx-explorer .hx-card")).to_contain_text("adding_copies")


def test_blame_values_one_step_and_an_extract(lab):
    lab.run_cells("%hlo_explore (lambda x: jnp.log(jnp.exp(x)) - x * jnp.exp(x))(jnp.float32(89))")
    explorer = lab.explorer()
    root = explorer.root
    explorer.press("Values")
    explorer.press("Evaluate")
    expect(root.locator(".hx-values")).to_contain_text("The first NaN appears", timeout=90_000)
    expect(root.locator(".node", has_text="FIRST NaN")).to_contain_text("subtract")
    explorer.press("Blame")
    explorer.press("Find the step")
    expect(root.locator(".hx-blame")).to_contain_text("log_of_exp")
    explorer.expect_step(1)
    expect(explorer.before.locator(".node", has_text="log").first).to_contain_text("inf")
    expect(explorer.after.locator(".node", has_text="parameter 0")).to_contain_text("89.0")
    explorer.press("Run this step")
    explorer.press("Run the region")
    expect(root.locator(".hx-tool-panel .hx-report")).to_be_visible(timeout=90_000)
    explorer.press("Extract")
    explorer.after.locator(".node", has_text="multiply").first.click()
    expect(root.locator(".hx-export pre")).to_contain_text("multiply(")
    expect(root.locator(".hx-export pre")).not_to_contain_text("exponential(")
