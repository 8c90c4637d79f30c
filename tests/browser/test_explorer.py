import re

import pytest
from support import DUMPS, SHARED, needs_shared

expect = pytest.importorskip("playwright.sync_api").expect
from lab import is_in_view  # noqa: E402

pytestmark = pytest.mark.browser


def test_the_tour_from_jax_softmax_to_timings(lab):
    lab.open("tour.ipynb")
    lab.command("notebook:run-all-cells")
    expect(lab.page.locator(".hx-report")).to_contain_text("close", timeout=180_000)
    expect(lab.page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    explorer = lab.explorer(0)
    expect(explorer.root.locator(".hx-chip.hx-idle").first).to_contain_text("call-inliner")

    diamonds = 0
    for _ in range(int(re.search(r"make (\d+) rewrites", explorer.card.inner_text())[1])):
        explorer.next()
        if "fuse_diamond" in explorer.card.inner_text():
            diamonds += 1
            expect(explorer.before.locator(".region")).to_contain_text("diamond")
            roles = explorer.before.locator(".node.matched")
            words = sorted(role.locator("text").first.text_content() for role in roles.all())
            assert [each.split()[0] for each in words] == [
                "broadcast",
                "producer",
                "reduce",
                "root",
            ]
            assert all(is_in_view(role, explorer.before) for role in roles.all())
            expect(explorer.after.locator(".node", has_text="fusion Triton")).to_have_count(
                diamonds
            )
    assert diamonds == 2

    explorer.before.locator(".node", has_text="subtract").click()
    expect(explorer.inspector.locator(".hx-hlo")).to_contain_text("subtract(%x")
    expect(explorer.inspector.locator(".hx-python")).to_have_text("jax.nn.softmax(x)")
    explorer.root.get_by_text("The rule's source").click()
    expect(explorer.root.locator(".hx-source")).to_be_visible()

    report = explorer.run()
    expect(report).to_have_attribute("data-verdict", re.compile("identical|close"))
    for words in ("as written", "compiled", "before", "after", "stock XLA", "Ran on the"):
        expect(report).to_contain_text(words)
    expect(report.locator(".hx-plot .hx-median")).to_have_count(3)

    rms_norm = lab.explorer(1)
    rms_norm.expect_step(0)
    rms_norm.root.locator(".node", has_text="multiply").first.click()
    expect(rms_norm.inspector.locator(".hx-python")).to_contain_text("mean_square = jnp.mean(")


def test_the_highlights_of_a_folded_select_and_of_simplified_adds(lab):
    lab.run_cells(
        "%hlo_explore gallery/pipeline_selects.hlo",
        "%hlo_explore (lambda x: x + 0.0)(jnp.ones(4))",
        "%hlo_explore gallery/conv_two_biases.hlo",
    )
    selects = lab.explorer(0)
    selects.next()
    expect(selects.node("is_last")).to_contain_text("predicate: true on source 3")
    expect(selects.node("backward")).to_contain_text("branch kept")
    expect(selects.before.locator(".edge.removed")).to_contain_text("edge cut")
    expect(selects.after.locator(".edge.new")).to_contain_text("new edge")
    expect(selects.run()).to_have_attribute("data-verdict", "identical")

    plus_zero = lab.explorer(1)
    plus_zero.next()
    expect(plus_zero.card).to_contain_text("A + 0 ⇒ A")
    expect(plus_zero.card).to_contain_text("can change floating-point results")
    expect(plus_zero.before.locator(".node.removed")).to_have_count(3)
    expect(plus_zero.after.locator(".node")).to_contain_text("replaces add")
    expect(plus_zero.root.locator(".hx-dropped").last).to_contain_text("add(")

    biases = lab.explorer(2)
    biases.next()
    expect(biases.node("shifts")).to_contain_text("second bias · removed")
    expect(biases.after.locator(".node.new", has_text="replaces shifted")).to_contain_text("add")
    selects.expect_step(1)

    fill = "node => getComputedStyle(node.querySelector('text:last-of-type')).fill"
    in_light = biases.node("features").evaluate(fill)
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    brightness = [
        sum(map(int, re.findall(r"\d+", c)))
        for c in (in_light, biases.node("features").evaluate(fill))
    ]
    assert brightness[0] < 384 < brightness[1]


def test_controls_keys_and_what_carries_between_steps(lab):
    lab.run_cells("%hlo_explore gallery/attention.hlo", "%hlo_explore gallery/softmax.hlo")
    other, explorer = lab.explorer(1), lab.explorer(0)
    keyboard = lab.page.keyboard

    explorer.node("attention").dblclick()
    expect(explorer.node("row_max")).to_be_attached()
    explorer.press("Fit")
    explorer.node("scores").click()
    scale = explorer.scale()
    explorer.press("+")
    assert explorer.scale() == pytest.approx(scale * 1.25)
    for key, step in [
        ("ArrowRight", 1),
        ("ArrowRight", 2),
        ("ArrowLeft", 1),
        ("End", 4),
        ("Home", 0),
        ("Shift+ArrowRight", 1),
    ]:
        keyboard.press(key)
        explorer.expect_step(step)
        assert explorer.scale() == pytest.approx(scale * 1.25)
        expect(explorer.node("scores")).to_have_class(re.compile("hx-selected"))
    other.expect_step(0)
    expect(other.root.locator(".hx-selected")).to_have_count(0)

    explorer.press("Fit")
    assert all(is_in_view(node, explorer.after) for node in explorer.after.locator(".node").all())
    start = explorer.node("scores", explorer.after).bounding_box()
    lab.page.mouse.move(start["x"] - 30, start["y"])
    lab.page.mouse.down()
    lab.page.mouse.move(start["x"] + 10, start["y"], steps=4)
    lab.page.mouse.up()
    assert explorer.node("scores", explorer.after).bounding_box()["x"] == pytest.approx(
        start["x"] + 40, abs=2
    )

    for label, step in [("Next pass", 2), ("Last", 4), ("Back", 3), ("First", 0)]:
        explorer.press(label)
        explorer.expect_step(step)
    explorer.root.get_by_role("slider").press("ArrowRight")
    explorer.expect_step(1)
    explorer.press("Play")
    explorer.expect_step(4)


def test_choosing_ordering_and_setting_passes(lab):
    lab.run_cells("%hlo_explore gallery/attention.hlo")
    explorer = lab.explorer()
    explorer.root.get_by_text("Passes and options").click()
    rewriter = explorer.root.locator(".hx-chip", has_text="triton-softmax-rewriter")
    explorer.root.get_by_label("gpu-algebraic-simplifier", exact=True).uncheck()
    expect(explorer.root.locator(".hx-chip", has_text="gpu-algebraic")).to_have_count(0)

    rows = explorer.root.locator(".hx-pass-row")
    rows.filter(has_text="tuple-simplifier").get_by_title("Move up").click()
    expect(rows.nth(1)).to_contain_text("tuple-simplifier")
    rows.filter(has_text="call-inliner").get_by_title("Move down").click()
    expect(explorer.root.locator(".hx-chip").first).to_contain_text("tuple-simplifier")

    capability = explorer.root.get_by_label("compute_capability")
    capability.fill("7.0")
    capability.press("Enter")
    expect(explorer.root.locator(".hx-error")).to_contain_text("needs compute capability 8.0")
    capability.fill("")
    capability.press("Enter")
    expect(explorer.root.locator(".hx-error")).to_have_count(0)
    explorer.root.locator("select").select_option("a100")
    rewriter.click()
    expect(explorer.card).to_contain_text("A100")


def test_a_run_can_be_stopped_and_an_error_is_shown_as_text(lab):
    lab.run_cells(
        "hx.explore(hx.from_jax(lambda x: jax.lax.while_loop(lambda y: y == y, jnp.sin, x), 1.0))",
        """hx.explore('c = f32[] custom-call(), custom_call_target="<img src=x>"')""",
    )
    endless, unknown = lab.explorer(0), lab.explorer(1)
    endless.press("Run")
    expect(endless.root).to_contain_text("Running before as written", timeout=90_000)
    endless.press("Stop")
    expect(endless.root).to_contain_text("Stopped.")
    unknown.node("c").click()
    expect(unknown.run()).to_contain_text("<img src=x>")
    expect(unknown.root.locator("img")).to_have_count(0)


@needs_shared
@pytest.mark.parametrize("name", DUMPS)
def test_a_real_dump(lab, name):
    lab.run_cells(f"%hlo_explore {SHARED / 'dumps' / name}")
    explorer = lab.explorer()
    nodes = explorer.root.locator(".node:not(.stub)")
    count = nodes.count()
    explorer.press("Fit")
    explorer.root.locator('.stub[data-key*="/tuple"]').first.click()
    expect(nodes).not_to_have_count(count)

    search = explorer.root.locator("input[type=search]")
    search.fill("rsqrt")
    expect(explorer.root.locator("[role=option]").first).to_contain_text("rsqrt")
    search.press("Enter")
    expect(explorer.inspector).to_contain_text("rsqrt(")
    assert is_in_view(explorer.root.locator(".hx-selected"), explorer.root)

    explorer.root.locator(".hx-chip", has_text="triton-softmax-rewriter").click()
    expect(explorer.card).to_contain_text("fuse_diamond")
    root = explorer.before.locator(".node.matched", has_text=re.compile(r"^\s*root"))
    assert is_in_view(root, explorer.before)
    expect(explorer.run()).to_contain_text("would need about")


def test_the_catalogue_opens_a_rules_example(lab):
    lab.run_cells("hx.catalogue()")
    explorer = lab.explorer()
    expect(explorer.card).to_contain_text("add_zero")
    lab.page.get_by_placeholder("Find a rule").fill("HandleLog")
    expect(explorer.card).to_contain_text("log_of_exp")
    lab.page.locator(".hx-rules select").select_option(index=2)
    expect(explorer.card).to_contain_text("log_of_sqrt")
    expect(explorer.after.locator(".node.new", has_text="multiply")).to_be_attached()
    expect(explorer.run()).to_have_attribute("data-verdict", "close")


def test_what_a_double_click_opens_comes_into_view(lab):
    loop = "lambda x: jax.lax.fori_loop(0, 3, lambda i, x: jnp.sin(x) * 2, x)"
    lab.run_cells(f"hx.explore(hx.from_jax({loop}, jnp.ones(4)), passes=[])")
    explorer = lab.explorer()
    explorer.root.locator(".node", has_text="while [+]").dblclick()
    expect(explorer.root.locator(".node", has_text="compare")).to_have_count(1)
    assert all(is_in_view(node, explorer.root) for node in explorer.root.locator(".node").all())


def test_the_notebook_keeps_its_shortcuts_and_its_wheel_but_not_its_letters(lab):
    name = lab.run_cells("%hlo_explore gallery/attention.hlo", "print('\\n' * 200)")
    explorer, page = lab.explorer(), lab.page
    explorer.node("scores").click()
    for key in ("d", "d", "ArrowRight"):
        page.keyboard.press(key)
    explorer.expect_step(1)
    expect(page.locator(".jp-Cell")).to_have_count(3)
    with page.expect_response(lambda each: name in each.url and each.request.method == "PUT"):
        page.keyboard.press("Control+s")

    scale, top = explorer.scale(), explorer.stage.bounding_box()["y"]
    explorer.after.hover()
    page.mouse.wheel(0, 100)
    page.wait_for_function(f"document.querySelector('.hx-stage').getBoundingClientRect().y < {top}")
    assert explorer.scale() == scale
    page.keyboard.down("Control")
    page.mouse.wheel(0, -60)
    page.keyboard.up("Control")
    expect(explorer.root.locator(".hx-graph svg > g").first).not_to_have_attribute(
        "transform", re.compile(rf"scale\({scale}\)")
    )
