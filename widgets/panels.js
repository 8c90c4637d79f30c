// The parts around the graphs. Each function gives the content of one.

function passChips(frame, [first, last], moveTo) {
  // A saved page may hold only some of the steps.
  const isInReach = (pass) => pass.count > 0 && (pass.active || (pass.first >= first && pass.first <= last));
  const chip = (pass) =>
    h(
      "button",
      {
        class: `hx-chip${isInReach(pass) ? "" : " hx-idle"}`,
        title: `${pass.summary} ${pass.count ? counted(pass.count, "step") : "Changed nothing"}.`,
        "aria-current": pass.active && "step",
        onclick: () => isInReach(pass) && moveTo(pass.first),
      },
      pass.name,
      !frame.is_recorded && h("span", { class: "hx-count" }, pass.count.toLocaleString("en")),
    );
  if (!frame.is_recorded) return frame.passes.map(chip);
  const pipelines = [];
  for (const [index, pass] of frame.passes.entries()) {
    if (pass.pipeline !== frame.passes[index - 1]?.pipeline) pipelines.push(h("span", { class: "hx-pipeline" }, h("i", {}, pass.pipeline)));
    pipelines.at(-1).append(chip(pass));
  }
  return frame.passes.length > 1 ? pipelines : [];
}

function introduction(frame) {
  const size = counted(frame.instructions, "instruction");
  const steps = frame.is_recorded ? `It changes in ${counted(frame.total, "step")}` : `The passes make ${counted(frame.total, "rewrite")}`;
  const none = frame.is_cut_short ? "The passes stopped before their first rewrite." : "These passes find nothing to rewrite.";
  const next = frame.total ? `${steps}. Press Next, or →, to see the first.` : none;
  return [
    h("div", { class: "hx-headline" }, h("b", {}, frame.module), h("span", { class: "hx-quiet" }, size)),
    frame.passes.length > 0 && h("p", {}, next),
  ];
}

function stepCard({ card, step, total }) {
  const exactness = card.exact ? "exact" : "≈ can change floating-point results";
  return [
    h(
      "div",
      { class: "hx-headline" },
      h("span", { class: "hx-quiet" }, `Step ${step.toLocaleString("en")} of ${total.toLocaleString("en")}`),
      h("b", { class: "hx-rule" }, card.rule),
      card.formula && h("code", { class: "hx-formula" }, card.formula.replaceAll("=>", "⇒")),
      card.exact !== null && h("span", { class: `hx-badge${card.exact ? "" : " hx-inexact"}` }, exactness),
    ),
    h("p", {}, card.explanation),
    h(
      "div",
      { class: "hx-facts" },
      card.facts.map(([name, text]) => h("span", {}, h("span", { class: "hx-quiet" }, `${name}: `), text)),
    ),
  ];
}

function diffLines(card) {
  return card.diff.map(([sign, line]) =>
    h("div", { class: sign === "+" ? "hx-added" : "hx-dropped" }, `${sign} ${line}`),
  );
}

function inspection(name, node, { toggle, startPaths }) {
  if (!name) return [h("span", { class: "hx-quiet" }, "Click a node to see its HLO and its Python source.")];
  if (!node) return [h("span", { class: "hx-quiet" }, `${name} is not in the module at this step.`)];
  const canOpen = node.key && node.callees.length > 0;
  const verb = node.open ? "Close" : "Open";
  return [
    h(
      "div",
      { class: "hx-headline" },
      h("b", {}, node.name),
      h("span", { class: "hx-quiet" }, `in ${node.computation}${node.op_name && ` · ${node.op_name}`}`),
      canOpen &&
        h("button", { class: "hx-link hx-live", onclick: () => toggle(node.key) }, `${verb} ${node.callees.join(", ")}`),
      h("button", { class: "hx-link hx-live", onclick: () => startPaths(node) }, "Paths to…"),
    ),
    h("div", { class: "hx-quiet" }, node.source ? `From ${node.source}` : "The module records no source line for it."),
    node.code && h("pre", { class: "hx-python" }, node.code),
    node.stack?.length > 0 &&
      h(
        "details",
        { class: "hx-stack" },
        h("summary", {}, `The whole stack: ${node.stack.length} frames, innermost first`),
        node.stack.map((frame) => h("div", { class: frame === node.source ? "" : "hx-quiet" }, frame)),
      ),
    h("pre", { class: "hx-hlo" }, node.hlo),
  ];
}

function legend(frame) {
  return frame.families.map((family) =>
    h("span", {}, h("i", { style: `background: var(--hx-${family})` }), family),
  );
}
