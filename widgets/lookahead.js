// The frames on either side of the one shown, so that a single step need not wait for the kernel.
// They are only a preview: the kernel's own frame follows, and is drawn if it differs.
class Lookahead {
  frames = new Map();

  constructor(kernel) {
    this.kernel = kernel;
  }

  keep(frame) {
    this.frames.set(frame.step, frame);
  }

  forget() {
    this.frames.clear();
  }

  fetchAround(step) {
    this.frames = new Map([...this.frames].filter(([each]) => Math.abs(each - step) <= 1));
    const steps = [step + 1, step - 1].filter((each) => !this.frames.has(each));
    if (!steps.length || this.kernel.pending("ahead")?.steps.join() === steps.join()) return;
    this.kernel.askLatest({ type: "ahead", steps }, ({ frames = [] }) => frames.forEach((frame) => this.keep(frame)));
  }
}
