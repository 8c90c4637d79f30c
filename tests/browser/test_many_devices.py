"""The timeline and the group view, in JupyterLab."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


def test_the_timeline_says_what_stopped_a_flag_and_a_move_changes_that(lab):
    lab.run_cells('hx.explore("gallery/overlap.hlo", passes=["schedule-postprocessing"])')
    explorer = lab.explorer()
    explorer.press("Schedule")
    x_bar, y_bar = (explorer.root.locator(f'[data-bar="{name}_start"]') for name in "xy")
    expect(x_bar).to_contain_text("✗ stopped by gemm (__cublas$gemm), inside hidden")
    expect(y_bar).to_contain_text("but not flagged")
    explorer.next()
    expect(y_bar).to_contain_text("✓ no_parallel_custom_call")

    def column(name):
        return explorer.root.locator(f'.hx-diagram [data-key="{name}"] > .hx-target')

    column("hidden").click()
    expect(explorer.root.locator(".hx-room")).to_be_visible()
    explorer.press("Earlier")
    expect(x_bar).to_contain_text("✓ no_parallel_custom_call")
    column("hidden").drag_to(column("active"))
    expect(y_bar).to_contain_text("✗ stopped by gemm")
    expect(x_bar).to_contain_text("✓ no_parallel_custom_call")
    column("x_done").drag_to(column("x"))
    expect(explorer.root.locator(".hx-error")).to_contain_text("'x_done' cannot go past 'x'")


def test_a_deadlock_is_drawn_and_told_and_ends_when_an_edge_goes(lab, tmp_path):
    lab.run_cells(
        'hx.explore(hx.ModuleGroup(hx.load(f"gallery/exchange/device_{n}.hlo") for n in "01"))'
    )
    root = lab.page.locator(".hx-group")
    root.scroll_into_view_if_needed(timeout=90_000)
    headline, told = root.locator(".hx-says").first, root.locator(".hx-says").last

    def press(label):
        root.get_by_role("button", name=label).click()

    def box(device, name):
        return root.locator(f'[data-key="{device}/main/{name}"]')

    expect(headline).to_contain_text("Deadlock: 'recv' on device 0 waits for 'send' on device 0")
    expect(root.locator("[data-cycle]")).to_have_count(6)
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with lab.page.expect_download() as saved:
            press(kind)
        saved.value.save_as(tmp_path / f"lanes.{kind}")
        assert (tmp_path / f"lanes.{kind}").read_bytes().startswith(start)
    press("Run")
    expect(root.locator(".hx-error")).to_contain_text("device 0 waits at 'send' for device 1")

    press("Remove")
    expect(headline).to_contain_text("No deadlock")
    expect(root.locator("[data-cycle]")).to_have_count(0)
    box(1, "theirs").click()
    expect(box(0, "mine")).to_contain_text("it waits for this")
    press("Remove")
    expect(told).to_contain_text("changed the reachability of")
    press("Next")
    expect(told).to_contain_text("Visit 1 of 14")
    press("Run")
    expect(root.locator(".hx-values tr")).to_have_count(3)

    for device in (0, 1):
        box(device, "send").click()
        expect(box(device, "send")).to_contain_text("selected")
        press("Make another instruction wait for this one")
        expect(told).to_contain_text("Now click")
        box(device, "recv").click()
        expect(told).to_contain_text(f"Added send → recv on device {device}")
    expect(headline).to_contain_text("Deadlock")
    press("Remove")
    expect(told).to_contain_text("Removed send → recv on device 1")
