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
