const SMALLEST_READABLE_SCALE = 0.8;
const SMALLEST_SCALE_FOR_A_MATCH = 0.55;
const LARGEST_FITTED_SCALE = 1.1;
const SCALE_LIMITS = [0.05, 4];

// One zoom for all panes, and pans that move them together. Each pane keeps its own centre.
class Camera {
  scale = 1;
  isUsersZoom = false;
  panes = [];

  // Brings each pane's match into view, at the user's zoom if they have chosen one.
  showFocus() {
    const panes = this.drawnPanes();
    if (!panes.length) return;
    if (!this.isUsersZoom) {
      const whole = this.scaleThatFits((pane) => pane.bounds());
      const match = this.scaleThatFits((pane) => pane.focusBounds());
      const hasFocus = panes.some((pane) => pane.focus.length);
      const forMatch = Math.max(SMALLEST_SCALE_FOR_A_MATCH, Math.min(match, 0.95));
      const zoomedIn = hasFocus ? forMatch : 0.9;
      this.scale = whole >= SMALLEST_READABLE_SCALE ? whole : Math.max(whole, zoomedIn);
    }
    for (const pane of panes) pane.lookAtFocus(this.scale);
    this.apply();
  }

  // What a click has opened comes into view, unless it is there already or the zoom is the user's.
  showNew(anchor, drawnBefore) {
    const added = this.panes.map((pane, index) => [...pane.elements.keys()].filter((key) => !drawnBefore[index].has(key)));
    const isInView = this.panes.every((pane, index) => pane.hasInView(added[index], this.scale));
    if (this.isUsersZoom || isInView) return this.apply();
    this.panes.forEach((pane, index) => (pane.focus = [anchor, ...added[index]]));
    this.showFocus();
  }

  fit() {
    if (!this.drawnPanes().length) return;
    this.scale = this.scaleThatFits((pane) => pane.bounds());
    this.isUsersZoom = true;
    for (const pane of this.drawnPanes()) pane.centre = middleOf(pane.bounds());
    this.apply();
  }

  // The point at this offset from a pane's middle stays where it is.
  zoom(factor, offset = { x: 0, y: 0 }) {
    const scale = Math.min(SCALE_LIMITS[1], Math.max(SCALE_LIMITS[0], this.scale * factor));
    const shift = 1 / this.scale - 1 / scale;
    this.scale = scale;
    this.isUsersZoom = true;
    this.pan(-offset.x * shift * scale, -offset.y * shift * scale);
  }

  pan(dx, dy) {
    for (const pane of this.drawnPanes()) {
      pane.centre = { x: pane.centre.x - dx / this.scale, y: pane.centre.y - dy / this.scale };
    }
    this.apply();
  }

  apply() {
    for (const pane of this.drawnPanes()) pane.place(this.scale);
  }

  drawnPanes() {
    return this.panes.filter((pane) => pane.svg && pane.viewport.clientWidth);
  }

  scaleThatFits(boundsOf) {
    const scales = this.drawnPanes().flatMap((pane) => {
      const { width, height } = boundsOf(pane);
      return [pane.viewport.clientWidth / width, pane.viewport.clientHeight / height];
    });
    return Math.min(LARGEST_FITTED_SCALE, ...scales);
  }
}

function middleOf({ x, y, width, height }) {
  return { x: x + width / 2, y: y + height / 2 };
}
