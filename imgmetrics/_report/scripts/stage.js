// A canvas that shows a part of a plane, and the gestures that choose that part.
import { clamp } from "numbers";

const TAP_PIXELS = 4;
const GRIP_PIXELS = { mouse: 10, finger: 22 };
const SLICE_PIXELS = 30; // of the wheel, as a trackpad sends many small turns
const KEY_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** What some stages look at together. At a zoom of 1 they show the whole `span`. */
export class View {
  constructor({ bounds, span, pixelAspect = 1, mostZoom }) {
    Object.assign(this, { bounds, span, pixelAspect, mostZoom });
    this.home = { zoom: 1, x: (bounds.left + bounds.right) / 2, y: (bounds.top + bounds.bottom) / 2 };
    this.reset();
  }

  reset() {
    Object.assign(this, this.home);
  }
}

export class Stage {
  #pointers = new Map();
  #travel = 0;
  #turned = 0;
  #holdsDivider = false;

  /**
   * `owner` has `redraw()`, `point(place, stage)`, `tap(place, stage)`, `step(count, stage)` and
   * `nudge(way, reach, stage)`. It may have `dividerIn(stage)` with `drag(share)`, and `scrollsSlices`.
   */
  constructor(canvas, view, owner) {
    Object.assign(this, { canvas, view, owner });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onkeydown = (event) => this.#key(event);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => owner.redraw()).observe(canvas);
  }

  get width() {
    return this.canvas.clientWidth;
  }

  get height() {
    return this.canvas.clientHeight;
  }

  /** The pixels of the page for one unit of the plane, across and down. */
  get scale() {
    const { span, pixelAspect, zoom } = this.view;
    const across = zoom * Math.min(this.width / span.x, this.height / span.y / pixelAspect);
    return { x: across, y: across * pixelAspect };
  }

  /** From the plane to the stage. */
  get matrix() {
    const { scale, view } = this;
    const [left, top] = [this.width / 2 - view.x * scale.x, this.height / 2 - view.y * scale.y];
    return new DOMMatrix([scale.x, 0, 0, scale.y, left, top]);
  }

  /** Clear the stage, and return its context in the pixels of the page. Null while it is hidden. */
  begin({ forPaper }) {
    if (!this.width || !this.height) return null;
    this.#keepInBounds();
    const density = Math.max(devicePixelRatio, forPaper ? 2 : 1);
    this.canvas.width = Math.round(this.width * density);
    this.canvas.height = Math.round(this.height * density);
    this.canvas.classList.toggle("zoomed", this.view.zoom > this.view.home.zoom);
    this.cross = null;
    const context = this.canvas.getContext("2d");
    context.scale(density, density);
    return context;
  }

  /** Mark the place that is read. The keys zoom around it. */
  drawCross(context, place) {
    this.cross = place;
    const { x, y } = this.matrix.transformPoint(place);
    strokeWithRim(context, new Path2D(`M${x - 16},${y}h10m12,0h10M${x},${y - 16}v10m0,12v10`), "#ffd400", 1);
  }

  #keepInBounds() {
    const { view, scale } = this;
    const within = (centre, low, high, half) =>
      high - low <= 2 * half ? (low + high) / 2 : clamp(centre, low + half, high - half);
    view.x = within(view.x, view.bounds.left, view.bounds.right, this.width / 2 / scale.x);
    view.y = within(view.y, view.bounds.top, view.bounds.bottom, this.height / 2 / scale.y);
  }

  holds(spot) {
    return Boolean(spot) && spot.x >= 0 && spot.x <= this.width && spot.y >= 0 && spot.y <= this.height;
  }

  /** Pan as little as brings a place into view. */
  follow({ x, y }) {
    const { view, scale } = this;
    const [across, down] = [(0.4 * this.width) / scale.x, (0.4 * this.height) / scale.y];
    view.x = clamp(view.x, x - across, x + across);
    view.y = clamp(view.y, y - down, y + down);
  }

  /** Scroll the page as little as shows this stage. */
  reveal() {
    this.canvas.scrollIntoView({ block: "nearest" });
  }

  #spotOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  #placeOf(spot) {
    return this.matrix.inverse().transformPoint(spot);
  }

  #pan(across, down) {
    const { scale } = this;
    this.view.x -= across / scale.x;
    this.view.y -= down / scale.y;
    this.#keepInBounds();
    this.owner.redraw();
  }

  /** Zoom so that what lies under a spot stays there. */
  #zoom(factor, spot = { x: this.width / 2, y: this.height / 2 }) {
    const place = this.#placeOf(spot);
    this.view.zoom = clamp(this.view.zoom * factor, 1, this.view.mostZoom);
    const moved = this.matrix.transformPoint(place);
    this.#pan(spot.x - moved.x, spot.y - moved.y);
  }

  /** While the whole picture shows there is nothing to pan, so any drag takes the divider. */
  #isAtDivider(event) {
    const divider = this.owner.dividerIn?.(this);
    if (divider === undefined) return false;
    const grip = GRIP_PIXELS[event.pointerType === "mouse" ? "mouse" : "finger"];
    return this.view.zoom === 1 || Math.abs(this.#spotOf(event).x - divider) <= grip;
  }

  #press(event) {
    if (event.button) return;
    event.preventDefault(); // or the drag would select text, and the next one drag that
    this.canvas.setPointerCapture(event.pointerId);
    this.#holdsDivider = !this.#pointers.size && this.#isAtDivider(event);
    this.#travel = this.#pointers.size ? Infinity : 0;
    this.#pointers.set(event.pointerId, this.#spotOf(event));
  }

  #move(event) {
    const spot = this.#spotOf(event);
    const before = this.#pointers.get(event.pointerId);
    if (before) {
      const other = [...this.#pointers.values()].find((each) => each !== before);
      this.#pointers.set(event.pointerId, spot);
      this.#travel += distance(spot, before);
      if (other) this.#pinch(before, spot, other);
      else if (!this.#holdsDivider) this.#pan(spot.x - before.x, spot.y - before.y);
      else if (this.#travel >= TAP_PIXELS) this.owner.drag(spot.x / this.width);
    } else this.canvas.classList.toggle("at-divider", this.view.zoom > 1 && this.#isAtDivider(event));
    this.owner.point(this.#placeOf(spot), this);
  }

  #pinch(before, after, other) {
    const middle = { x: (before.x + other.x) / 2, y: (before.y + other.y) / 2 };
    this.#zoom(distance(after, other) / distance(before, other) || 1, middle);
    this.#pan((after.x - before.x) / 2, (after.y - before.y) / 2);
  }

  /** The focus comes only now, as a finger that scrolls the page is cancelled and never released. */
  #release(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    this.canvas.focus({ preventScroll: true });
    if (this.#travel < TAP_PIXELS) this.owner.tap(this.#placeOf(this.#spotOf(event)), this);
  }

  /**
   * The wheel scrolls the page until the stage has the focus, and where it has nothing left to do.
   * A pinch on a trackpad comes with Ctrl.
   */
  #wheel(event) {
    if (document.activeElement !== this.canvas && !event.ctrlKey) return;
    const spot = this.#spotOf(event);
    if (this.owner.scrollsSlices && !event.ctrlKey) {
      this.#turned += event.deltaY * (event.deltaMode ? SLICE_PIXELS : 1);
      const count = Math.abs(this.#turned) >= SLICE_PIXELS ? Math.sign(this.#turned) : 0;
      if (count) this.#turned = 0;
      if (!this.owner.step(count, this)) return;
    } else {
      if (event.deltaY > 0 && this.view.zoom === 1 && !event.ctrlKey) return;
      const notches = clamp(event.deltaY / (event.deltaMode ? 3 : event.ctrlKey ? 40 : 100), -1, 1);
      this.#zoom(2 ** (-notches / 2), spot);
    }
    event.preventDefault();
    this.owner.point(this.#placeOf(spot), this);
  }

  #spotOfCross() {
    const spot = this.cross && this.matrix.transformPoint(this.cross);
    return this.holds(spot) ? spot : undefined;
  }

  #key(event) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in KEY_STEPS) {
      const reach = event.shiftKey ? this.width / 10 : 0;
      this.owner.nudge(KEY_STEPS[key], { x: reach / this.scale.x, y: reach / this.scale.y }, this);
    } else if (key === "Escape") this.canvas.blur();
    else if (key === "+" || key === "=") this.#zoom(2, this.#spotOfCross());
    else if (key === "-") this.#zoom(0.5, this.#spotOfCross());
    else if (key === "PageUp" || key === "PageDown") this.owner.step(key === "PageUp" ? -1 : 1, this);
    else return;
    event.preventDefault();
  }
}

function distance(first, second) {
  return Math.hypot(first.x - second.x, first.y - second.y);
}

/** Stroke a path with a dark rim, so that it shows on any picture. */
export function strokeWithRim(context, path, colour, width = 1.5) {
  context.lineCap = "round";
  context.strokeStyle = "#000a";
  context.lineWidth = width + 1.5;
  context.stroke(path);
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke(path);
}

export function writeWithRim(context, text, x, y, align = "center") {
  Object.assign(context, { font: "bold 13px sans-serif", textAlign: align, textBaseline: "middle" });
  Object.assign(context, { strokeStyle: "black", fillStyle: "white", lineWidth: 3, lineJoin: "round" });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

/** Return a function that runs `work` once before the next frame, however often it is called. */
export function oncePerFrame(work) {
  let isWaiting = false;
  return () => {
    if (isWaiting) return;
    isWaiting = true;
    requestAnimationFrame(() => {
      isWaiting = false;
      work();
    });
  };
}
