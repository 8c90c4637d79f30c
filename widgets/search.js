const SEARCH_DELAY_MS = 150;

// The search box. The kernel searches the whole module, not just what is drawn.
class Search {
  results = [];
  active = 0;

  constructor({ ask, choose, onQuery }) {
    this.choose = choose;
    this.list = h("div", { class: "hx-found", role: "listbox", hidden: "" });
    this.input = h("input", {
      type: "search",
      placeholder: "Find by name or opcode",
      "aria-label": "Find by name or opcode",
      oninput: () => {
        clearTimeout(this.timer);
        this.results = [];
        onQuery();
        if (this.query) this.timer = setTimeout(() => ask(this.input.value), SEARCH_DELAY_MS);
        else this.list.hidden = true;
      },
      onfocus: () => this.query && ask(this.input.value),
      onblur: () => (this.list.hidden = true),
      onkeydown: (event) => this.onKey(event),
    });
    this.element = h("div", { class: "hx-search" }, this.input, this.list);
  }

  get query() {
    return this.input.value.trim().replace(/^%/, "").toLowerCase();
  }

  matches({ name, opcode }) {
    return this.query !== "" && (name.toLowerCase().includes(this.query) || opcode.includes(this.query));
  }

  show({ query, total, results }) {
    if (query !== this.input.value || !this.input.matches(":focus")) return;
    Object.assign(this, { total, results, active: 0 });
    this.draw();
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
        h("span", { class: "hx-quiet" }, ` ${result.opcode} in ${result.computation}`),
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
