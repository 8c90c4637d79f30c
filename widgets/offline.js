// Stands in for the kernel in an exported page, where every frame has been drawn beforehand.
const packed = Uint8Array.from(atob(document.getElementById("frames").textContent), (each) => each.charCodeAt(0));
const frames = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const range = [frames[0].step, frames.at(-1).step];
const listeners = {};
const state = { frame: frames[0], selected: "", focus: null };

function showStep(step, focus = null) {
  Object.assign(state, { frame: frames[step - range[0]], focus });
  listeners["change:frame"]();
}

function searchDrawnNodes(query) {
  const words = query.toLowerCase().replaceAll("%", "").split(/\s+/);
  const drawn = state.frame.panes.flatMap((pane) => Object.entries(pane.nodes ?? {}));
  const results = [...new Map(drawn).values()].filter(({ text }) => words.every((word) => text.includes(word)));
  return { query, results, total: results.length, patterns: words.map((word) => word.replace(/\W/g, "\\$&")) };
}

function stepRows({ kind, query, open }) {
  const words = query.toLowerCase().split(/\s+/);
  const isWanted = ({ card }) => card && words.every((word) => `${card.pass} ${card.rule} ${card.formula} ${card.root}`.toLowerCase().includes(word));
  const leaf = ({ step, card }, depth = 0) => {
    const note = `${card.rule} at ${card.root}`;
    return { key: step, depth, label: step.toLocaleString("en"), note, request: { type: "move", step }, open: null };
  };
  if (kind === "order") return frames.filter(isWanted).map((frame) => leaf(frame));
  const groups = [...Map.groupBy(frames.filter(isWanted), ({ card }) => card.rule)].sort((a, b) => b[1].length - a[1].length);
  return groups.flatMap(([key, members]) => [
    { key, depth: 0, label: key, note: "", count: members.length, share: members.length / groups[0][1].length, open: open.includes(key) },
    ...(open.includes(key) ? members.map((frame) => leaf(frame, 1)) : []),
  ]);
}

function answer(request) {
  const { type, name } = request;
  if (name !== undefined) state.selected = name;
  if (type === "move") showStep(request.step);
  if (type === "centre") {
    const keys = state.frame.panes.flatMap((pane) => Object.keys(pane.nodes ?? {}));
    showStep(state.frame.step, keys.filter((key) => key.endsWith(`${request.computation}/${name}`)));
  }
  if (type === "search") return searchDrawnNodes(request.query);
  if (type === "outline") return { rows: stepRows(request) };
  if (type === "toggle" || type === "reveal") return { error: "A saved page has only what was drawn when it was saved." };
}

const offlineModel = {
  on: (event, listener) => (listeners[event] = listener),
  get() {
    const refocused = (pane) => ({ ...pane, focus: state.focus ?? pane.focus });
    return { ...state.frame, range, panes: state.frame.panes.map(refocused), selected: state.selected, selected_details: null };
  },
  send: (request) => listeners["msg:custom"]({ id: request.id, ...answer(request) }),
};

if (matchMedia("(prefers-color-scheme: dark)").matches) document.documentElement.setAttribute("theme", "dark");
render({ model: offlineModel, el: document.getElementById("stage") });
document.querySelector(".hx-stage").focus({ preventScroll: true });
