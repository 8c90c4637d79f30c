// Stands in for the kernel in an exported page, where every frame has been drawn beforehand.
const frames = JSON.parse(document.getElementById("frames").textContent);
const lastStep = frames.length - 1;
const listeners = {};
const state = { step: 0, selected: "", focus: null };

function showStep(step, focus = null) {
  Object.assign(state, { step: Math.max(0, Math.min(lastStep, step)), focus });
  slider.value = state.step;
  listeners["change:frame"]();
}

function nextPassStep() {
  const passAt = (frame) => frame.passes.findIndex((pass) => pass.active);
  const next = frames.findIndex((frame, step) => step > state.step && passAt(frame) !== passAt(frames[state.step]));
  return next < 0 ? lastStep : next;
}

function searchDrawnNodes(query) {
  const wanted = query.trim().toLowerCase();
  const nodes = Object.values(frames[state.step].panes.at(-1).nodes ?? {});
  const results = nodes.filter(({ name, opcode }) => `${name} ${opcode}`.toLowerCase().includes(wanted));
  listeners["msg:custom"]({ type: "found", query, results, total: results.length });
}

const offlineModel = {
  on: (event, listener) => (listeners[event] = listener),
  get() {
    const frame = frames[state.step];
    const refocused = (pane) => ({ ...pane, focus: state.focus ?? pane.focus });
    return { ...frame, panes: frame.panes.map(refocused), selected: state.selected };
  },
  send({ type, step, name, computation, query }) {
    if (name !== undefined) state.selected = name;
    if (type === "move") showStep(step);
    if (type === "next-pass") showStep(nextPassStep());
    if (type === "centre") showStep(state.step, [`${computation}/${name}`]);
    if (type === "search") searchDrawnNodes(query);
    listeners["msg:custom"]({ type: "done", request: type });
  },
};

const slider = h("input", { type: "range", min: 0, max: lastStep, value: 0, "aria-label": "Step", oninput: () => showStep(Number(slider.value)) });
const moves = { First: () => 0, Back: () => state.step - 1, Next: () => state.step + 1, "Next pass": nextPassStep, Last: () => lastStep };
const buttons = Object.entries(moves).map(([label, target]) => h("button", { class: "hx-tool", onclick: () => showStep(target()) }, label));
const cutShort = lastStep < frames[0].total && `This page holds the first ${counted(lastStep, "step")}.`;
const page = h("div", { class: "hx hx-explorer hx-offline" }, h("div", { class: "hx-toolbar" }, buttons, slider, cutShort));
if (matchMedia("(prefers-color-scheme: dark)").matches) document.documentElement.setAttribute("theme", "dark");
document.body.append(page);
render({ model: offlineModel, el: page });
page.querySelector(".hx-stage").focus();
