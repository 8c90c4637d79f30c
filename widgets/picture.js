const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap", "opacity", "paint-order", "font-size", "font-weight", "font-family"];

// With each element's colours written into it, because slide programs do not read our stylesheet.
async function saveDiagram(svg, kind) {
  const copy = svg.cloneNode(true);
  const [originals, copies] = [svg, copy].map((root) => [root, ...root.querySelectorAll("*")]);
  for (const [index, element] of originals.entries()) {
    const style = getComputedStyle(element);
    copies[index].removeAttribute("style");
    for (const name of PAINT) copies[index].setAttribute(name, style.getPropertyValue(name));
  }
  copy.style.background = getComputedStyle(svg.parentNode).backgroundColor;
  const text = new XMLSerializer().serializeToString(copy);
  const name = `${svg.getAttribute("aria-label")}.${kind.toLowerCase()}`;
  if (kind === "SVG") return download(name, text);
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const canvas = h("canvas", { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((png) => download(name, png));
}

// Shows markup that the kernel drew and escaped, and reports clicks and drags on its marked parts.
function render({ model, el }) {
  const keyAt = (event) => event.target.closest("[data-key]")?.dataset.key ?? "";
  const scroller = () => el.querySelector(".hx-scroll");

  function bringFocusIntoView() {
    const focus = el.querySelector("[data-focus]")?.getBoundingClientRect();
    const frame = scroller()?.getBoundingClientRect();
    if (!focus || !frame) return;
    if (focus.left < frame.left || focus.right > frame.right) scroller().scrollLeft += focus.left - frame.left - frame.width / 2;
    if (focus.top < frame.top || focus.bottom > frame.bottom) scroller().scrollTop += focus.top - frame.top - frame.height / 2;
  }

  function draw() {
    const { scrollLeft = 0, scrollTop = 0 } = scroller() ?? {};
    el.innerHTML = model.get("markup");
    scroller()?.scrollTo(scrollLeft, scrollTop);
    const save = (kind) => h("button", { title: `Download this picture as ${kind}`, onclick: () => saveDiagram(el.querySelector("svg"), kind) }, kind);
    scroller()?.before(h("div", { class: "hx-downloads" }, ["SVG", "PNG"].map(save)));
    bringFocusIntoView();
  }

  let pressed = null;
  el.addEventListener("pointerdown", (event) => (pressed = event.target.closest("svg") && keyAt(event)));
  el.addEventListener("pointerup", (event) => {
    if (pressed !== null) model.send({ pressed, released: keyAt(event) });
    pressed = null;
  });
  el.classList.add("hx", "hx-picture");
  draw();
  // It has no size until it is in the page.
  const sizes = new ResizeObserver(bringFocusIntoView);
  sizes.observe(el);
  model.on("change:markup", draw);
  return () => (sizes.disconnect(), model.off("change:markup", draw));
}

export default { render };
