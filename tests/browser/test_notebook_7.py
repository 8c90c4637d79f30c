import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytest.importorskip("notebook", minversion="7")

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("lab", ["Notebook7"], indirect=True)
def test_stepping_inspecting_and_running(lab):
    lab.run_cells("%hlo_explore gallery/pipeline_selects.hlo")
    assert lab.page.evaluate("jupyterapp.name") == "Jupyter Notebook"
    explorer = lab.explorer()
    expect(lab.page.locator(".hx-still")).to_be_hidden()

    explorer.next()
    expect(explorer.node("backward")).to_contain_text("branch kept")
    explorer.node("is_last").click()
    expect(explorer.inspector).to_contain_text("compare(")
    lab.page.keyboard.press("ArrowLeft")
    explorer.expect_step(0)

    explorer.next()
    expect(explorer.run()).to_have_attribute("data-verdict", "identical")
