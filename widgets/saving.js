const USUAL_PAGE_STEPS = 300;

// The Save button and its menu. The kernel makes the file, and the browser downloads it.
class SaveMenu {
  constructor(stage) {
    this.stage = stage;
    this.menu = h("div", { class: "hx-menu", hidden: "" });
    this.button = toolButton("Save", "Download this picture, or the trace as one page", () => this.toggle());
    const onkeydown = (event) => event.key === "Escape" && (this.menu.hidden = true);
    this.element = h("div", { class: "hx-save hx-live", onkeydown }, this.button, this.menu);
  }

  toggle() {
    this.menu.hidden = !this.menu.hidden;
    const { step, total } = this.stage.frame;
    const start = Math.max(0, Math.min(step, total - USUAL_PAGE_STEPS));
    const end = (label, value) => h("input", { type: "number", min: 0, max: total, value, "aria-label": label });
    const ends = [end("First step", start), end("Last step", Math.min(total, start + USUAL_PAGE_STEPS))];
    const picture = (kind) => toolButton(kind, null, () => this.save(kind.toLowerCase(), null));
    const page = toolButton("HTML", "One file that steps with no kernel", () => this.save("html", ends.map((each) => Number(each.value))));
    this.status = h("div", { class: "hx-quiet", role: "status" });
    fill(
      this.menu,
      h("div", { class: "hx-toolbar" }, h("span", {}, "This picture"), ["SVG", "PNG", "DOT"].map(picture)),
      h("div", { class: "hx-toolbar" }, h("span", {}, total ? "Steps" : "This page"), total > 0 && [ends[0], "to", ends[1]], page),
      this.status,
    );
  }

  async save(kind, steps) {
    const { module, step } = this.stage.frame;
    const say = (text) => fill(this.status, text);
    say("Drawing…");
    const request = { type: "save", suffix: `.${kind}`, steps };
    const { file, error } = await this.stage.kernel.ask(request, (done) => say(`Drawing… ${done}`));
    say(error ?? (!file && "That failed. Jupyter's log says why."));
    if (!file) return;
    download(`${module}${step && !steps ? `-step-${step}` : ""}.${kind}`, file);
    this.menu.hidden = true;
  }
}
