// The search box. The kernel searches the whole module, not just what is drawn.
class Search {
  results = [];
  patterns = [];
  active = 0;

  constructor(kernel, { choose, onFound }) {
    Object.assign(this, { kernel, choose, onFound });
    this.list = h("div", { class: "hx-found", role: "listbox", hidden: "" });
    const placeholder = "Find: name, opcode, f32[8,128], model.py:42";
    this.input = h("input", {
      type: "search",
      placeholder,
      "aria-label": placeholder,
      oninput: () => this.ask(),
      onfocus: () => this.ask(),
      onblur: () => (this.list.hidden = true),
      onkeydown: (event) => this.onKey(event),
    });
    this.element = h("div", { class: "hx-search" }, this.input, this.list);
  }

  ask() {
    const query = this.input.value;
    this.results = [];
    if (query.trim()) this.kernel.askLatest({ type: "search", query }, (answer) => this.show(answer));
    else this.show({ query, results: [], patterns: [] });
  }

  matches({ text }) {
    return this.patterns.length > 0 && this.patterns.every((pattern) => pattern.test(text));
  }

  show({ query, total, results, patterns }) {
    if (query !== this.input.value) return;
    Object.assign(this, { total, results, patterns: patterns.map((each) => new RegExp(each)), active: 0 });
    this.onFound();
    if (query.trim() && this.input.matches(":focus")) this.draw();
    else this.list.hidden = true;
  }

  draw() {
    const rows = this.results.map((result, index) =>
      h(
        "div",
        {
          role: "option",
          "aria-selected": index === this.active && "true",
          // Not click: that comes after the box has lost the focus and hidden the list.
          onmousedown: (event) => (event.preventDefault(), this.pick(result)),
        },
        h("b", {}, result.name),
        h("span", { class: "hx-quiet" }, ` ${result.opcode} ${result.shape ?? ""} in ${result.computation}`, result.place && ` · ${result.place}`),
      ),
    );
    const unlisted = this.total - rows.length;
    const note = rows.length ? unlisted > 0 && `and ${unlisted.toLocaleString("en")} more` : "Nothing matches.";
    fill(this.list, rows, note && h("div", { class: "hx-quiet" }, note));
    this.list.hidden = false;
    rows[this.active]?.scrollIntoView({ block: "nearest" });
  }

  pick(result) {
    this.list.hidden = true;
    this.choose(result);
  }

  onKey(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by && this.results.length) {
      event.preventDefault();
      this.active = (this.active + by + this.results.length) % this.results.length;
      this.draw();
    } else if (event.key === "Enter" && this.results.length) {
      this.pick(this.results[this.active]);
    } else if (event.key === "Escape") {
      this.list.hidden = true;
    }
  }
}
