const ZOOM_STEP = 1.25;

// Draws the model's `frame`, and sends what the user does back as messages.
class Stage {
  camera = new Camera();
  // The node to keep still when the next frame arrives. With none, the match comes into view.
  anchor = null;
  wantedStep = null;
  isMoving = false;

  constructor(model) {
    this.model = model;
    const actions = {
      select: (node) => this.select(node),
      toggle: (key) => this.change(key, { type: "toggle", key }),
      reveal: (key, stub) => this.change(key.replace(/\/\w+$/, ""), { type: "reveal", ...stub }),
      centre: ({ name, computation }) => this.change(null, { type: "centre", name, computation }),
    };
    this.actions = actions;
    this.panes = [new Pane(this.camera, actions), new Pane(this.camera, actions)];
    this.search = new Search({
      ask: (query) => model.send({ type: "search", query }),
      choose: actions.centre,
      onQuery: () => this.markNodes(),
    });
    this.element = this.build();
  }

  build() {
    const part = (name, tag = "div") => (this[name] = h(tag, { class: `hx-${name}` }));
    const tool = (label, title, onclick) => h("button", { class: "hx-tool", title, onclick }, label);
    const refocus = () => ((this.camera.isUsersZoom = false), this.camera.showFocus());
    const tools = [
      tool("−", "Zoom out", () => this.camera.zoom(1 / ZOOM_STEP)),
      tool("+", "Zoom in", () => this.camera.zoom(ZOOM_STEP)),
      tool("Fit", "Show the whole graph", () => this.camera.fit()),
      tool("Match", "Go back to the match, and zoom automatically", refocus),
    ];
    this.rule = h("details", {}, h("summary", {}, "The rule's source"), part("source", "pre"));
    return h(
      "div",
      { class: "hx hx-stage", tabindex: "0" },
      part("passes"),
      part("card"),
      h("div", { class: "hx-toolbar" }, this.search.element, part("legend"), tools),
      part("graphs"),
      h("div", { class: "hx-below" }, part("diff"), part("inspector")),
      this.rule,
    );
  }

  draw() {
    const frame = (this.frame = this.model.get("frame"));
    const offsets = this.panes.map((pane) => pane.offsetOf(this.anchor));
    const panes = (this.camera.panes = this.panes.slice(0, frame.panes.length));
    const hadFocus = this.element.matches(":focus-within");
    if (this.graphs.children.length !== panes.length) fill(this.graphs, panes.map((pane) => pane.element));
    panes.forEach((pane, index) => pane.show(frame.panes[index]));
    fill(this.passes, passChips(frame, (step) => this.moveTo(step)));
    fill(this.card, frame.card ? stepCard(frame) : introduction(frame));
    fill(this.legend, legend(frame));
    fill(this.diff, frame.card && diffLines(frame.card));
    fill(this.source, frame.card?.source);
    this.diff.hidden = !frame.card;
    this.rule.hidden = !frame.card?.source;
    this.element.classList.toggle("hx-has-passes", frame.passes.length > 0);
    this.showSelection(frame.selected, this.drawnNode(frame.selected) ?? frame.selected_details);
    if (this.anchor) panes.forEach((pane, index) => pane.keepAt(this.anchor, offsets[index]));
    if (this.anchor) this.camera.apply();
    else this.camera.showFocus();
    this.anchor = null;
    // What had the focus may just have been replaced, and the arrow keys must go on working.
    if (hadFocus && !this.element.matches(":focus-within")) this.element.focus({ preventScroll: true });
    this.element.dataset.step = frame.step;
  }

  drawnNode(name) {
    const drawn = this.camera.panes.flatMap((pane) => Object.entries(pane.data.nodes ?? {}));
    const [key, node] = drawn.findLast(([, each]) => each.name === name) ?? [];
    return node && { key, ...node };
  }

  select(node) {
    this.showSelection(node?.name ?? "", node);
    this.model.send({ type: "select", name: this.selected });
  }

  showSelection(name, node) {
    this.selected = name;
    fill(this.inspector, inspection(name, node, this.actions.toggle));
    this.markNodes();
  }

  markNodes() {
    for (const pane of this.camera.panes) {
      pane.mark("hx-selected", (node) => node.name === this.selected);
      pane.mark("hx-hit", (node) => this.search.matches(node));
    }
  }

  change(anchor, message) {
    this.anchor = anchor;
    this.model.send(message);
  }

  // One move is under way at a time. Keys pressed meanwhile add up, and only their sum is drawn.
  moveTo(step) {
    this.wantedStep = Math.max(0, Math.min(this.frame.total, step));
    if (this.isMoving) return;
    this.isMoving = true;
    this.sentStep = this.wantedStep;
    this.change(null, { type: "move", step: this.wantedStep });
  }

  onMessage(message) {
    if (message.type === "found") this.search.show(message);
    if (message.type !== "done") return;
    this.anchor = message.request === "select" ? this.anchor : null;
    if (message.request !== "move" || !this.isMoving) return;
    this.isMoving = false;
    if (this.wantedStep !== this.sentStep) this.moveTo(this.wantedStep);
    else this.wantedStep = null;
  }

  onKey(event) {
    const hasOwnKeys = event.target.closest("input:not([type=checkbox]), select, textarea, [role=slider]");
    if (hasOwnKeys || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = this.wantedStep ?? this.frame.step;
    const target = { ArrowLeft: step - 1, ArrowRight: step + 1, Home: 0, End: Infinity }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.shiftKey && event.key === "ArrowRight") this.change(null, { type: "next-pass" });
    else this.moveTo(target);
  }
}

function render({ model, el }) {
  const stage = new Stage(model);
  const listening = new AbortController();
  const draw = () => stage.draw();
  const onMessage = (message) => stage.onMessage(message);
  el.append(stage.element);
  draw();
  model.on("change:frame", draw);
  model.on("msg:custom", onMessage);

  // The widget is rendered before it is in the page, so only now does it have a size and a parent.
  let keyboardScope = null;
  let width = 0;
  const sizes = new ResizeObserver(() => {
    if (!stage.graphs.clientWidth) return;
    if (!keyboardScope) {
      keyboardScope = el.closest(".hx-explorer") ?? stage.element;
      keyboardScope.dataset.lmSuppressShortcuts = "true";
      keyboardScope.addEventListener("keydown", (event) => stage.onKey(event), { signal: listening.signal });
    }
    if (!width) stage.camera.showFocus();
    else stage.camera.apply();
    width = stage.graphs.clientWidth;
    stage.element.dataset.ready = "true";
  });
  sizes.observe(stage.graphs);
  return () => {
    sizes.disconnect();
    listening.abort();
    model.off("change:frame", draw);
    model.off("msg:custom", onMessage);
  };
}

export default { render };
