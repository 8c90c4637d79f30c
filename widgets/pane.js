const DRAG_THRESHOLD = 4;
const FOCUS_MARGIN = 26;

// One graph, with its caption. Coordinates are Graphviz's own.
class Pane {
  centre = { x: 0, y: 0 };
  focus = [];
  elements = new Map();

  constructor(camera, actions) {
    this.camera = camera;
    this.actions = actions;
    this.caption = h("div", { class: "hx-caption" });
    this.viewport = h("div", { class: "hx-graph", tabindex: "-1" });
    this.element = h("div", { class: "hx-pane" }, this.caption, this.viewport);
    this.listen();
  }

  show(data) {
    this.data = data;
    this.focus = data.focus ?? [];
    this.elements.clear();
    this.svg = null;
    this.element.dataset.side = data.title.toLowerCase();
    fill(this.caption, h("b", {}, data.title), data.svg && this.whereabouts(data));
    if (!data.svg) return fill(this.viewport, h("p", { class: "hx-quiet" }, data.message));
    this.svg = new DOMParser().parseFromString(data.svg, "image/svg+xml").documentElement;
    this.drawing = this.svg.querySelector("g");
    for (const name of ["width", "height", "viewBox"]) this.svg.removeAttribute(name);
    for (const element of this.svg.querySelectorAll(".node")) {
      element.dataset.key = element.querySelector("title").textContent;
      this.elements.set(element.dataset.key, element);
      centreText(element);
    }
    for (const title of this.svg.querySelectorAll("title")) title.remove();
    for (const [key, element] of this.elements) {
      const tip = document.createElementNS(this.svg.namespaceURI, "title");
      tip.textContent = data.meanings[data.nodes[key]?.opcode] ?? "Click to see these.";
      element.append(tip);
    }
    for (const element of this.svg.querySelectorAll("[id]")) element.removeAttribute("id");
    fill(this.viewport, this.svg);
  }

  whereabouts({ computation, caller, shown, size }) {
    const part = shown < size ? `${shown} of ` : "";
    const jump = () => this.actions.centre(caller);
    return [
      h("span", { class: "hx-quiet" }, `${computation} · ${part}${counted(size, "instruction")}`),
      caller && h("button", { class: "hx-link hx-live", onclick: jump }, `called by ${caller.name}`),
    ];
  }

  bounds() {
    return around([this.drawing], 12);
  }

  focusBounds() {
    const focused = this.focus.map((key) => this.elements.get(key)).filter(Boolean);
    return focused.length ? around(focused, FOCUS_MARGIN) : this.bounds();
  }

  hasInView(keys, scale) {
    if (!keys.length) return true;
    const box = around(keys.map((key) => this.elements.get(key)), 0);
    const { x, y } = middleOf(box);
    const fits = (offset, length, pixels) => (2 * Math.abs(offset) + length) * scale <= pixels;
    return fits(x - this.centre.x, box.width, this.viewport.clientWidth) && fits(y - this.centre.y, box.height, this.viewport.clientHeight);
  }

  // Centres the focus, but never shows empty space where there is more graph to show.
  lookAtFocus(scale) {
    const whole = this.bounds();
    const wanted = middleOf(this.focusBounds());
    if (!this.focus.length) wanted.y = whole.y;
    const within = (value, start, length, pixels) => {
      const half = pixels / scale / 2;
      if (length <= 2 * half) return start + length / 2;
      return Math.min(start + length - half, Math.max(start + half, value));
    };
    this.centre = {
      x: within(wanted.x, whole.x, whole.width, this.viewport.clientWidth),
      y: within(wanted.y, whole.y, whole.height, this.viewport.clientHeight),
    };
  }

  place(scale) {
    const x = this.viewport.clientWidth / 2 - this.centre.x * scale;
    const y = this.viewport.clientHeight / 2 - this.centre.y * scale;
    this.drawing.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  // How far a node is from the centre, so that it can stay put when the layout changes.
  offsetOf(key) {
    if (!this.elements.has(key)) return null;
    const { x, y } = middleOf(this.elements.get(key).getBBox());
    return { x: x - this.centre.x, y: y - this.centre.y };
  }

  keepAt(key, offset) {
    const now = this.offsetOf(key);
    if (!now || !offset) return;
    this.centre = { x: this.centre.x + now.x - offset.x, y: this.centre.y + now.y - offset.y };
  }

  mark(className, test) {
    for (const [key, element] of this.elements) {
      const node = this.data.nodes[key];
      element.classList.toggle(className, Boolean(node && test(node)));
    }
  }

  listen() {
    const { viewport, camera } = this;
    const keyAt = (event) => event.target.closest(".node")?.dataset.key;
    let last = null;
    let hasDragged = false;
    viewport.addEventListener("pointerdown", (event) => {
      last = event.button === 0 ? event : null;
      hasDragged = false;
      viewport.focus({ preventScroll: true });
    });
    viewport.addEventListener("pointermove", (event) => {
      if (!last || !event.buttons) return;
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!hasDragged && Math.hypot(dx, dy) < DRAG_THRESHOLD) return;
      if (!hasDragged) viewport.setPointerCapture(event.pointerId);
      hasDragged = true;
      last = event;
      camera.pan(dx, dy);
    });
    viewport.addEventListener("pointerup", () => (last = null));
    viewport.addEventListener("click", (event) => {
      if (hasDragged || !this.svg) return;
      const key = keyAt(event);
      if (this.data.stubs[key]) this.actions.reveal(key, this.data.stubs[key]);
      else this.actions.select(this.data.nodes[key] && { key, ...this.data.nodes[key] });
    });
    viewport.addEventListener("dblclick", (event) => {
      if (this.data.nodes?.[keyAt(event)]?.callees.length) this.actions.toggle(keyAt(event));
    });
    viewport.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  onWheel(event) {
    // Scrolling past an explorer must scroll the notebook, so only Ctrl+wheel and a pinch zoom.
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const middle = middleOf(this.viewport.getBoundingClientRect());
    const offset = { x: event.clientX - middle.x, y: event.clientY - middle.y };
    this.camera.zoom(Math.exp(-Math.max(-60, Math.min(60, event.deltaY)) / 300), offset);
  }
}

// Graphviz placed each line by the fonts of the kernel's machine, which are not the browser's.
function centreText(node) {
  const points = node.querySelector("path").getAttribute("d").match(/-?[\d.]+(?=,)/g).map(Number);
  for (const text of node.querySelectorAll("text")) {
    text.setAttribute("x", (Math.min(...points) + Math.max(...points)) / 2);
    text.setAttribute("text-anchor", "middle");
  }
}

function around(elements, margin) {
  const boxes = elements.map((element) => element.getBBox());
  const x = Math.min(...boxes.map((box) => box.x)) - margin;
  const y = Math.min(...boxes.map((box) => box.y)) - margin;
  const right = Math.max(...boxes.map((box) => box.x + box.width)) + margin;
  const bottom = Math.max(...boxes.map((box) => box.y + box.height)) + margin;
  return { x, y, width: right - x, height: bottom - y };
}
