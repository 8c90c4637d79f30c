const OUTLINE_TABS = {
  computations: ["Computations", "The module by computation"],
  scopes: ["Scopes", "The module by JAX name scope"],
  steps: ["Steps", "The steps by rule, or in order"],
};

// The panel beside the graph: a tree, of which the kernel sends only the rows that are open.
class Outline {
  tab = null;
  opened = { computations: new Set(), scopes: new Set(), rules: new Set(), order: new Set() };
  rows = [];

  constructor(kernel, { follow, onResize }) {
    Object.assign(this, { kernel, follow, onResize });
    const button = ([tab, [label, title]]) => [tab, toolButton(label, title, () => this.choose(tab), `hx-${tab}-tab`)];
    this.buttons = Object.entries(OUTLINE_TABS).map(button);
    this.tabs = h("div", { class: "hx-tabs" }, this.buttons.map(([, each]) => each));
    const placeholder = "Filter by rule, pass or instruction";
    this.filter = h("input", { type: "text", placeholder, "aria-label": placeholder, oninput: () => this.refresh() });
    this.byRule = h("input", { type: "checkbox", checked: "", onchange: () => this.refresh() });
    this.header = h("div", { class: "hx-toolbar" }, this.filter, h("label", {}, this.byRule, "by rule"));
    this.list = h("div", { class: "hx-rows", role: "tree", onkeydown: (event) => this.onKey(event) });
    this.element = h("div", { class: "hx-outline", hidden: "" }, this.header, this.list);
  }

  get kind() {
    return this.tab !== "steps" ? this.tab : this.byRule.checked ? "rules" : "order";
  }

  choose(tab) {
    this.tab = this.tab === tab ? null : tab;
    for (const [each, button] of this.buttons) button.setAttribute("aria-pressed", each === this.tab);
    this.element.hidden = !this.tab;
    this.header.hidden = this.tab !== "steps";
    fill(this.list);
    this.onResize();
    this.refresh(true);
  }

  refresh(isFresh = false) {
    const { kind } = this;
    if (!kind) return;
    const request = { type: "outline", kind, query: this.filter.value, open: [...this.opened[kind]] };
    this.kernel.askLatest(request, ({ rows = [] }) => {
      if (kind !== this.kind) return;
      this.draw(rows);
      if (isFresh && rows[0]?.open === false && !request.open.length && this.tab !== "steps") this.toggle(rows[0]);
    });
  }

  toggle(row) {
    if (!this.opened[this.kind].delete(row.key)) this.opened[this.kind].add(row.key);
    this.refresh();
  }

  draw(rows) {
    const focused = this.rows[[...this.list.children].indexOf(this.list.querySelector(":scope > :focus-within"))]?.key;
    this.rows = rows;
    fill(this.list, rows.length ? rows.map((row) => this.row(row)) : h("p", { class: "hx-quiet" }, "No step matches."));
    this.list.children[rows.findIndex((row) => row.key === focused)]?.firstChild.focus({ preventScroll: true });
    this.mark(this.step, this.selected);
  }

  row(row) {
    const isLeaf = row.open === null;
    const main = h(
      "button",
      {
        role: "treeitem",
        "aria-level": row.depth + 1,
        "aria-expanded": !isLeaf && String(row.open),
        title: `${row.label} ${row.note}`,
        onclick: () => (isLeaf ? this.follow(row.request) : this.toggle(row)),
      },
      h("span", { class: "hx-label" }, row.label, " ", h("span", { class: "hx-quiet" }, row.note)),
      row.count > 0 && h("span", { class: "hx-share", style: `--share: ${row.share * 100}%` }, row.count.toLocaleString("en")),
    );
    const draw = !isLeaf && row.request && h("button", { class: "hx-link", onclick: () => this.follow(row.request) }, "draw");
    return h("div", { style: `--depth: ${row.depth}` }, main, draw);
  }

  mark(step, selected) {
    Object.assign(this, { step, selected });
    this.rows.forEach(({ request, open }, index) => {
      const isCurrent = open === null && (request.step === step || request.name === selected);
      this.list.children[index]?.classList.toggle("hx-current", isCurrent);
    });
  }

  // Down and up go to the next row, and show it if it is a step or an instruction.
  onKey(event) {
    const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    const next = side && event.target.closest(".hx-rows > div")?.[side]?.firstChild;
    if (!next) return;
    event.preventDefault();
    next.focus();
    if (!next.hasAttribute("aria-expanded")) next.click();
  }
}
