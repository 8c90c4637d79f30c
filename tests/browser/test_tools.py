import pytest
from support import GALLERY

expect = pytest.importorskip("playwright.sync_api").expect

pytestmark = pytest.mark.browser

SUMS = '''m = hx.parse("""x = f32[] parameter(0)
zero = f32[] constant(0)
first = f32[] add(x, zero)
wave = f32[] sine(first)
second = f32[] add(wave, zero)""")
'''
RULE = '''@hx.rule("sine(A) => {0}(A)")
def swap_wave(at, a):
    """Now {0}."""
    return at.op("{0}", a)
'''


def choose(explorer, kind, text):
    options = explorer.root.locator(f".hx-{kind} option")
    explorer.root.locator(f".hx-{kind} select").select_option(
        label=options.filter(has_text=text).first.text_content()
    )


def test_asking_why_not(lab):
    lab.run_cells("x = jnp.ones((64, 128), 'bfloat16')\n%hlo_explore jax.nn.softmax(x)")
    explorer = lab.explorer()
    explorer.press("Last")
    explorer.press("Why not?")
    explorer.root.get_by_text("Show near misses").click()
    expect(explorer.root.locator(".hx-near-misses")).to_contain_text("jax.nn.softmax(x)")
    near = explorer.after.locator(".node.near")
    expect(near).to_contain_text("almost fuse_diamond")
    explorer.press("Fit")
    near.click()
    expect(explorer.root.locator(".hx-failed")).to_contain_text("Triton has no divide for bf16")


def test_picking_a_match_switching_a_rule_off_and_undoing(lab):
    lab.run_cells(SUMS + "hx.explore(m)")
    explorer = lab.explorer()
    diff = explorer.root.locator(".hx-diff")
    explorer.press("Matches")
    choose(explorer, "matches", "second")
    explorer.press("Apply")
    explorer.expect_step(1)
    expect(explorer.card).to_contain_text("picked by you")
    expect(diff).to_contain_text("− ROOT %second")
    explorer.press("Undo")
    explorer.expect_step(0)

    explorer.press("Rules")
    explorer.press("Run to its next step")
    expect(diff).to_contain_text("− %first")
    explorer.press("Switch off")
    expect(explorer.card).to_contain_text("nothing to rewrite")
    explorer.press("Undo")
    expect(explorer.card).to_contain_text("Step 1 of 2")

    explorer.press("Export test")
    with lab.page.expect_download() as download:
        explorer.root.get_by_text("Download add_zero.hlo").click()
    assert download.value.path().read_text().startswith("// RUN: hlo-opt")


def test_following_an_instructions_history(lab):
    lab.run_cells(f"hx.explore({str(GALLERY / 'softmax.hlo')!r})")
    explorer = lab.explorer()
    explorer.press("History")
    explorer.press("Fit")
    explorer.node("shifted").click()
    explorer.press("Run to the next step that touches it")
    explorer.expect_step(2)
    explorer.node("triton_softmax.2", explorer.after).click()
    expect(explorer.root.locator(".hx-history")).to_contain_text(
        "made triton_softmax.2 from shifted"
    )
    choose(explorer, "history", "start module")
    explorer.expect_step(0)
    expect(explorer.inspector).to_contain_text("%shifted")


def test_editing_with_a_typo_loses_nothing(lab):
    lab.run_cells(SUMS + "hx.explore(m)")
    explorer = lab.explorer()
    explorer.press("Edit HLO")
    box = explorer.root.locator("textarea")
    original = box.input_value()
    typo = original.replace("add(%x, %zero)", "add(%x, %zer)  // mine")
    box.fill(typo)
    explorer.press("Apply")
    expect(explorer.root.locator(".hx-error")).to_contain_text("line 6")
    explorer.next()
    expect(box).to_have_value(typo)
    box.fill(typo.replace("%zer)", "%x)"))
    explorer.press("Apply")
    expect(explorer.card).to_contain_text("Step 1 of 1")
    expect(explorer.root.locator(".hx-error")).to_have_count(0)
    assert "// mine" in box.input_value()
    explorer.press("Undo")
    expect(box).to_have_value(original)


def test_a_rule_from_a_cell_and_its_replacement(lab):
    explore = "hx.explore(m, passes=['algsimp', swap_wave])"
    lab.run_cells(
        SUMS + RULE.format("cosine"),
        explore,
        RULE.format("tanh"),
        explore.replace("swap_wave", "'swap_wave'"),
        RULE.format("oops"),
        RULE.format("abs"),
        "'done'",
    )
    expect(lab.page.locator(".jp-OutputArea").last).to_contain_text("done", timeout=90_000)
    explorer = lab.explorer(0)
    explorer.press("Last")
    expect(explorer.card).to_contain_text("Now abs.")
    expect(explorer.after.locator(".node.new")).to_contain_text("abs")
    explorer.press("Undo")
    expect(explorer.root.locator(".hx-error")).to_contain_text("swap_wave failed on 'wave'")
    expect(explorer.card).to_contain_text("make 2 rewrites")


def test_a_rule_that_fails_at_once_is_not_said_to_find_nothing(lab):
    broken = '@hx.rule("A + 0 => A")\ndef broken(at, a):\n    return 1 / 0\n'
    lab.run_cells(SUMS + broken + "hx.explore(m, passes=[broken])")
    explorer = lab.explorer()
    expect(explorer.root.locator(".hx-error")).to_contain_text("ZeroDivisionError")
    expect(explorer.card).to_contain_text("stopped before their first rewrite")
