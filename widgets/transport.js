const PLAY_INTERVAL_MS = 1400;

// The buttons and the slider that move through a trace.
class Transport {
  constructor(stage) {
    this.stage = stage;
    const button = (label, key, icon, target) =>
      toolButton(label, `${label} (${key})`, () => stage.moveTo(target()), `hx-icon hx-${icon}`);
    this.backwards = [button("First", "Home", "first", () => 0), button("Back", "←", "back", () => stage.step - 1)];
    this.forwards = [
      button("Next", "→", "next", () => stage.step + 1),
      button("Next pass", "Shift+→", "next-pass", () => stage.frame.next_pass),
      button("Last", "End", "last", () => Infinity),
    ];
    this.play = toolButton("Play", "A step every second or two", () => this.setPlaying(!this.timer), "hx-play");
    this.slider = h("input", { type: "range", "aria-label": "Step", oninput: () => stage.moveTo(this.slider.valueAsNumber) });
    this.element = h("div", { class: "hx-toolbar hx-transport" }, this.backwards, this.play, this.forwards, this.slider);
  }

  show() {
    const { step, range: [first, last] } = this.stage;
    Object.assign(this.slider, { min: first, max: last, value: step, disabled: first === last });
    // Dimmed, not disabled: that would lose the focus, and the keys with it.
    for (const button of this.backwards) button.classList.toggle("hx-at-end", step === first);
    for (const button of [this.play, ...this.forwards]) button.classList.toggle("hx-at-end", step === last);
    if (step === last) this.setPlaying(false);
  }

  setPlaying(isPlaying) {
    clearInterval(this.timer);
    const advance = () => this.stage.moveTo(this.stage.frame.step + 1);
    this.timer = isPlaying && setInterval(advance, PLAY_INTERVAL_MS);
    this.play.textContent = isPlaying ? "Pause" : "Play";
    if (isPlaying) advance();
  }
}
