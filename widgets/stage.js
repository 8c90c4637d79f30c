const ZOOM_STEP = 1.25;
const AHEAD_DELAY_MS = 80;
const REST_DELAY_MS = 1500;
const NO_SHORTCUTS = "data-lm-suppress-shortcuts";
const TEXT_EDITING_KEYS = /^([acvxyz]|Arrow\w+|Home|End|Backspace|Delete)$/i;

// Draws the model's `frame`, and sends what the user does back as requests.
class Stage {
  camera = new Camera();
  // The node to keep still when the next frame arrives. With none, the match comes into view.
  anchor = null;
  // One end of some paths, while the user picks the other.
  pathStart = null;
  timers = [];

  constructor(model) {
    this.model = model;
    this.kernel = new Kernel(model);
    this.lookahead = new Lookahead(this.kernel);
    const actions = {
      select: (node) => (this.pathStart && node ? this.showPathsTo(node) : this.select(node)),
      toggle: (key) => this.change(key, { type: "toggle", key }),
      reveal: (key, stub) => this.change(key.replace(/\/\w+$/, ""), { type: "reveal", ...stub }),
      centre: ({ name, computation }) =>
        this.pathStart ? this.showPathsTo({ name, computation }) : this.change(null, { type: "centre", name, computation }),
      startPaths: (node) => ((this.pathStart = node), this.showBanner()),
    };
    this.actions = actions;
    this.panes = [new Pane(this.camera, actions), new Pane(this.camera, actions)];
    this.transport = new Transport(this);
    this.search = new Search(this.kernel, { choose: actions.centre, onFound: () => this.markNodes() });
    this.outline = new Outline(this.kernel, { follow: (request) => this.follow(request), onResize: () => this.camera.showFocus() });
    this.element = this.build();
  }

  build() {
    const part = (name, tag = "div") => (this[name] = h(tag, { class: `hx-${name}` }));
    const refocus = () => ((this.camera.isUsersZoom = false), this.camera.showFocus());
    const setRadius = () => this.change(null, { type: "radius", radius: Math.max(0, Math.round(this.radius.value)) || null });
    this.radius = h("input", { type: "number", min: 0, placeholder: "auto", oninput: setRadius });
    const title = "Draw what is within this many edges of the selection, or of the match";
    const tools = [
      h("label", { class: "hx-radius hx-live", title }, "Radius", this.radius),
      toolButton("−", "Zoom out", () => this.camera.zoom(1 / ZOOM_STEP)),
      toolButton("+", "Zoom in", () => this.camera.zoom(ZOOM_STEP)),
      toolButton("Fit", "Show the whole graph", () => this.camera.fit()),
      toolButton("Match", "Go back to the match, and zoom automatically", refocus),
      new SaveMenu(this).element,
    ];
    this.rule = h("details", {}, h("summary", {}, "The rule's source"), part("source", "pre"));
    return h(
      "div",
      { class: "hx hx-stage", tabindex: "0" },
      this.transport.element,
      part("passes"),
      part("card"),
      h("div", { class: "hx-toolbar" }, this.outline.tabs, this.search.element, tools),
      part("banner"),
      (this.graphs = h("div", { class: "hx-graphs" }, this.outline.element, this.panes[0].element)),
      part("legend"),
      h("div", { class: "hx-below" }, part("diff"), part("inspector")),
      this.rule,
    );
  }

  // Where the user is heading, so that keys pressed while a frame is on its way add up.
  get step() {
    return this.kernel.pending("move")?.step ?? this.frame.step;
  }

  get range() {
    return this.frame.range ?? [0, this.frame.total];
  }

  onFrame() {
    const frame = this.model.get("frame");
    const isMove = this.kernel.pending("move");
    if (isMove) this.lookahead.keep(frame);
    else this.lookahead.forget();
    const wasPreviewed = isMove && frame.step === this.frame.step && JSON.stringify(frame) === JSON.stringify(this.frame);
    // The user is outrunning the previews, so the kernel draws the next while this one is painted.
    if (isMove?.step === frame.step && Math.abs(frame.step - this.frame.step) === 1) this.lookahead.fetchAround(frame.step);
    if (!wasPreviewed) this.draw(frame);
  }

  draw(frame) {
    this.frame = frame;
    const offsets = this.panes.map((pane) => pane.offsetOf(this.anchor));
    const panes = (this.camera.panes = this.panes.slice(0, frame.panes.length));
    const drawnBefore = panes.map((pane) => new Set(pane.elements.keys()));
    const hadFocus = this.element.matches(":focus-within");
    if (panes.length < 2) this.panes[1].element.remove();
    else if (!this.panes[1].element.parentNode) this.graphs.append(this.panes[1].element);
    panes.forEach((pane, index) => pane.show(frame.panes[index]));
    fill(this.passes, passChips(frame, this.range, (step) => this.moveTo(step)));
    this.showActivePass();
    fill(this.card, frame.card ? stepCard(frame) : introduction(frame));
    fill(this.legend, legend(frame));
    fill(this.diff, frame.card && diffLines(frame.card));
    fill(this.source, frame.card?.source);
    this.diff.hidden = !frame.card;
    this.rule.hidden = !frame.card?.source;
    this.element.classList.toggle("hx-has-passes", frame.passes.length > 0);
    if (!this.kernel.pending("radius")) this.radius.value = frame.radius ?? "";
    this.transport.show();
    this.showBanner();
    this.showSelection(frame.selected, this.drawnNode(frame.selected) ?? frame.selected_details);
    if (this.anchor) panes.forEach((pane, index) => pane.keepAt(this.anchor, offsets[index]));
    if (this.anchor) this.camera.showNew(this.anchor, drawnBefore);
    else this.camera.showFocus();
    this.anchor = null;
    // What had the focus may just have been replaced, and the arrow keys must go on working.
    if (hadFocus && !this.element.matches(":focus-within")) this.element.focus({ preventScroll: true });
    this.element.dataset.step = frame.step;
    this.putOffChores();
  }

  showActivePass() {
    const active = this.frame.is_recorded && this.passes.querySelector("[aria-current]");
    if (active) this.passes.scrollTop = active.offsetTop - this.passes.clientHeight / 2 + 10;
  }

  // What can wait is done only when the user does, so that it never stands in a move's way.
  putOffChores() {
    const later = (delay, chore) => setTimeout(() => this.step === this.frame.step && chore(), delay);
    this.timers.forEach(clearTimeout);
    this.timers = [
      later(AHEAD_DELAY_MS, () => this.lookahead.fetchAround(this.step)),
      later(REST_DELAY_MS / 3, () => this.outline.refresh()),
      later(REST_DELAY_MS, () => this.kernel.askLatest({ type: "rest" })),
    ];
  }

  showBanner(error) {
    const link = (label, onclick, kind = "") => h("button", { class: `hx-link ${kind}`, onclick }, label);
    const dismiss = () => this.actions.startPaths(null);
    const { spotlight } = this.frame;
    if (error) fill(this.banner, error, link("Close", dismiss));
    else if (this.pathStart) fill(this.banner, `Paths from or to ${this.pathStart.name}: click or find the other end.`, link("Cancel", dismiss));
    else fill(this.banner, spotlight, spotlight && link("Close", () => this.change(null, { type: "back" }), "hx-live"));
  }

  showPathsTo(other) {
    const ends = [this.pathStart, other].map(({ name, computation }) => ({ name, computation }));
    this.actions.startPaths(null);
    this.change(null, { type: "paths", ends });
  }

  follow(request) {
    if (request.type === "move") this.moveTo(request.step);
    else if (request.type === "centre") this.actions.centre(request);
    else this.change(null, request);
  }

  drawnNode(name) {
    const drawn = this.camera.panes.flatMap((pane) => Object.entries(pane.data.nodes ?? {}));
    const [key, node] = drawn.findLast(([, each]) => each.name === name) ?? [];
    return node && { key, ...node };
  }

  select(node) {
    this.showSelection(node?.name ?? "", node);
    this.kernel.askLatest({ type: "select", name: this.selected });
    this.lookahead.forget();
    this.putOffChores();
  }

  showSelection(name, node) {
    this.selected = name;
    fill(this.inspector, inspection(name, node, this.actions));
    this.outline.mark(this.frame.step, name);
    this.markNodes();
  }

  markNodes() {
    for (const pane of this.camera.panes) {
      pane.mark("hx-selected", (node) => node.name === this.selected);
      pane.mark("hx-hit", (node) => this.search.matches(node));
    }
  }

  // Each toggle and reveal counts. Of any other kind of request, only the last does.
  change(anchor, request) {
    const onAnswer = ({ error }) => {
      this.anchor = null;
      // A move that failed leaves its preview on the screen.
      if (!this.kernel.pending("move") && this.model.get("frame").step !== this.frame.step) this.onFrame();
      this.transport.show();
      if (error) this.showBanner(error);
    };
    this.anchor = anchor;
    if (anchor) this.kernel.ask(request).then(onAnswer);
    else this.kernel.askLatest(request, onAnswer);
  }

  moveTo(step) {
    const [first, last] = this.range;
    const target = Math.max(first, Math.min(last, step));
    const preview = !this.kernel.pending("move") && target !== this.frame.step && this.lookahead.frames.get(target);
    this.change(null, { type: "move", step: target });
    if (preview) this.draw(preview);
    else this.transport.show();
  }

  onKey(event) {
    const hasOwnKeys = event.target.closest("input:not([type=checkbox], [type=range]), select, textarea, [role=slider]");
    if (hasOwnKeys || event.ctrlKey || event.metaKey || event.altKey) return;
    const next = event.shiftKey ? this.frame.next_pass : this.step + 1;
    const target = { ArrowLeft: this.step - 1, ArrowRight: next, Home: 0, End: Infinity }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    this.moveTo(target);
  }
}

// The notebook's own shortcuts match whatever has the focus, unless that element or one around it
// forbids it, and Notebook 7 takes them before we see them. So this is decided anew for each key.
function keepFromNotebook(event, scope) {
  const { target, key } = event;
  if (!scope.contains(target)) return;
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  const editsText = target.matches("textarea, input:not([type=checkbox], [type=range])") && TEXT_EDITING_KEYS.test(key);
  const isNotebooks = (isChord && !editsText) || (event.shiftKey && key === "Enter") || /^F\d+$/.test(key);
  for (let each = target; each; each = each === scope ? null : each.parentElement) each.removeAttribute(NO_SHORTCUTS);
  target.toggleAttribute(NO_SHORTCUTS, !isNotebooks);
}

function render({ model, el }) {
  const stage = new Stage(model);
  const listening = new AbortController();
  const draw = () => stage.onFrame();
  const onMessage = (message, buffers) => stage.kernel.onMessage(message, buffers);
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
      addEventListener("keydown", (event) => keepFromNotebook(event, keyboardScope), { capture: true, signal: listening.signal });
      keyboardScope.addEventListener("keydown", (event) => stage.onKey(event), { signal: listening.signal });
    }
    if (!width) stage.showActivePass();
    if (!width) stage.camera.showFocus();
    else stage.camera.apply();
    width = stage.graphs.clientWidth;
    stage.element.dataset.ready = "true";
  });
  sizes.observe(stage.graphs);
  sizes.observe(stage.outline.element);
  return () => {
    sizes.disconnect();
    listening.abort();
    stage.transport.setPlaying(false);
    stage.timers.forEach(clearTimeout);
    model.off("change:frame", draw);
    model.off("msg:custom", onMessage);
  };
}

export default { render };
