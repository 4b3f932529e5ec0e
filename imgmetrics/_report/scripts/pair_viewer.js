// Two pictures and their error: swiped, flickered or side by side. The controls hold the settings.
import { rampOf, showKey } from "colours";
import { clamp, signed, spell, spellEnds } from "numbers";
import { errorPainter, picturePainter, Raster, usualRange } from "rasters";
import { linkSteppers, reachDown } from "sliders";
import { oncePerFrame, Stage, strokeWithRim, View, writeWithRim } from "stage";

const SIDES = ["reference", "prediction"];
const FLICKER_MS = 500;
const PIXELS_AROUND_MARK = 32;

export class PairViewer {
  redraw = oncePerFrame(() => this.draw());
  #frames = new Map();
  #flickered = 0;
  #hasCross = false;
  #timer;

  constructor(root, data, arrays) {
    Object.assign(this, { root, data, arrays, ranges: data.displays });
    const [height, width] = data.size;
    this.view = new View({
      bounds: { left: 0, top: 0, right: width, bottom: height },
      span: { x: width, y: height },
      pixelAspect: data.pixelAspect,
      mostZoom: Math.max(64, width / 8, height / 8),
    });
    this.stages = Array.from(root.querySelectorAll("canvas"), (canvas) => new Stage(canvas, this.view, this));
    this.form = root.querySelector("form");
    this.controls = this.form.elements;
    this.#listen();
  }

  #listen() {
    const { form, controls, view, data } = this;
    const maps = data.frames.flatMap((frame) => frame.maps);
    reachDown(
      controls.gain,
      data.largestError / data.errorLimit,
      ...maps.map((map) => map.largest / map.limit),
    );
    reachDown(controls.exposure, data.brightest);
    linkSteppers(form);
    controls.zoom.max = Math.log2(view.mostZoom);
    form.oninput = (event) => {
      if (event.target === controls.zoom) view.zoom = 2 ** controls.zoom.valueAsNumber;
      this.redraw();
    };
    form.onreset = () => {
      this.ranges = data.displays;
      this.#hasCross = false;
      view.reset();
      this.redraw();
    };
    controls.auto?.addEventListener("click", () => this.#fitWindow());
    this.root.querySelectorAll(".marks button").forEach((button, index) => {
      button.onclick = () => this.#jumpTo(this.data.marks[index]);
    });
    this.#timer = setInterval(() => {
      this.#flickered = 1 - this.#flickered;
      if (this.mode === "flicker") this.redraw();
    }, FLICKER_MS);
  }

  /** Stop the flicker's timer, which would keep a removed viewer in memory. */
  stop() {
    clearInterval(this.#timer);
  }

  get mode() {
    return this.controls.mode?.value ?? "side";
  }

  get frameIndex() {
    return Number(this.controls.frame?.value ?? 0);
  }

  /** The rasters of the current frame. Its first part is the whole, and any others are patches of it. */
  get frame() {
    const index = this.frameIndex;
    if (!this.#frames.has(index)) {
      if (this.#frames.size > 8) this.#frames.clear();
      const { label, parts, maps } = this.data.frames[index];
      const rasterOf = (given) => new Raster(given, this.arrays[given.array]);
      const partOf = (given) => {
        const part = Object.fromEntries(Object.entries(given).map(([role, each]) => [role, rasterOf(each)]));
        if (this.data.errorLimit) part.error ??= part.prediction.minus(part.reference);
        return part;
      };
      const mapOf = (given) => ({ ...given, raster: rasterOf(given.raster) });
      this.#frames.set(index, { label, parts: parts.map(partOf), maps: maps.map(mapOf) });
    }
    return this.#frames.get(index);
  }

  #displayOf(side) {
    const { black, white, gamma } = this.ranges[side];
    const { level, width, exposure } = this.controls;
    if (exposure) return { black, white: white / 2 ** exposure.valueAsNumber, gamma };
    const middle = black + level.valueAsNumber * (white - black);
    const half = ((white - black) * 2 ** width.valueAsNumber) / 2;
    return { black: middle - half, white: middle + half, gamma };
  }

  draw({ forPaper = false } = {}) {
    const mode = forPaper ? "side" : this.mode;
    this.root.dataset.mode = mode;
    this.controls.zoom.value = Math.log2(this.view.zoom);
    this.controls.times.value = `${spell(this.view.zoom, 2)}×`;
    this.root.querySelector(".label").textContent = this.frame.label;
    this.root.querySelectorAll(".marks button").forEach((button, index) => {
      button.hidden = this.data.ofModels && this.data.marks[index].frame !== this.frameIndex;
    });
    for (const stage of this.stages) {
      const context = stage.begin({ forPaper });
      const { shows } = stage.canvas.dataset;
      if (!context) continue;
      if (shows === "error") this.#drawErrors(stage, context);
      else this.#drawSides(stage, context, Number(shows), mode);
      if (this.#hasCross && !forPaper) stage.drawCross(context, this.#middleOfCell());
    }
    if (this.pointed) this.#read();
  }

  #clipped(stage, context, left, draw) {
    const end = stage.matrix.transformPoint({ x: this.data.size[1], y: this.data.size[0] });
    context.save();
    context.beginPath();
    context.rect(left, 0, Math.max(end.x - left, 0), end.y); // the last cells may reach beyond the picture
    context.clip();
    context.clearRect(0, 0, stage.width, stage.height);
    draw();
    context.restore();
  }

  #drawSides(stage, context, own, mode) {
    const { frame } = this;
    const { roles } = this.data;
    const drawSide = (side, left) =>
      this.#clipped(stage, context, left, () => {
        const painter = picturePainter(this.#displayOf(side));
        for (const part of frame.parts)
          part[SIDES[side]].draw(context, stage.matrix, painter, { isSmooth: true });
      });
    const side = mode === "flicker" ? this.#flickered : own;
    drawSide(side, 0);
    if (mode === "swipe") {
      const split = this.dividerIn(stage);
      drawSide(1, split);
      strokeWithRim(context, new Path2D(`M${split},0V${stage.height}`), "white", 1);
      strokeWithRim(context, new Path2D(`M${split},${0.8 * stage.height}v24`), "white", 7);
    }
    const display = this.#displayOf(side);
    const light = display.gamma > 1 ? ", as linear light; brighter is white too" : "";
    const names =
      mode === "swipe" ? `${roles[0]} on the left, ${roles[1].toLowerCase()} on the right` : roles[side];
    const [black, white] = spellEnds(display.black, display.white);
    const caption = stage.canvas.nextElementSibling;
    caption.querySelector("b").textContent = `${names}.`;
    caption.querySelector("span").textContent = `Black is ${black} and white is ${white}${light}.`;
  }

  #drawErrors(stage, context) {
    const { frame, data, controls } = this;
    const map = frame.maps.find((each) => each.label === controls.map?.value);
    const limit = (map?.limit ?? data.errorLimit) / 2 ** controls.gain.valueAsNumber;
    const [name, low] = map ? ["amount", 0] : ["error", -limit];
    const painter = errorPainter(rampOf(name, low, limit), limit);
    const least = [stage.scale.y, stage.scale.x].map((scale) => 1 / scale);
    this.#clipped(stage, context, 0, () => {
      for (const raster of map ? [map.raster] : frame.parts.map((part) => part.error)) {
        raster.coarse(least).draw(context, stage.matrix, painter, { isSmooth: false });
      }
    });
    this.#drawMarks(stage, context);
    const title = map?.label ?? `${data.roles[1]} - ${data.roles[0]}`.toLowerCase();
    const beyond = map || limit < data.largestError;
    const ends = [
      `${beyond && !map ? "≤ " : ""}${spell(low, 3)}`,
      `${beyond ? "≥ " : ""}${signed(limit, 3)}`,
    ];
    showKey(stage.canvas.nextElementSibling, name, ends[0], title, ends[1]);
  }

  #drawMarks(stage, context) {
    const drawn = [];
    const radius = Math.max(9, 0.9 * stage.scale.x);
    const marks = this.data.marks.filter((mark) => !this.data.ofModels || mark.frame === this.frameIndex);
    marks.forEach((mark, index) => {
      const { x, y } = stage.matrix.transformPoint({ x: mark.column + 0.5, y: mark.row + 0.5 });
      if (mark.frame !== this.frameIndex || drawn.some((each) => Math.hypot(each.x - x, each.y - y) < 12))
        return;
      const ring = new Path2D();
      ring.arc(x, y, radius, 0, 2 * Math.PI);
      strokeWithRim(context, ring, "#ffd400");
      const beside = x + (x < stage.width - 40 ? 1 : -1) * (radius + 8);
      if (stage.holds({ x, y }))
        writeWithRim(context, index + 1, beside, clamp(y - radius, 8, stage.height - 8));
      drawn.push({ x, y });
    });
  }

  #jumpTo({ frame, row, column }) {
    if (this.controls.frame) this.controls.frame.value = frame;
    const zoom = clamp(Math.max(...this.data.size) / PIXELS_AROUND_MARK, 1, this.view.mostZoom);
    Object.assign(this.view, { x: column + 0.5, y: row + 0.5, zoom });
    this.tap({ x: column, y: row });
    this.stages.at(-1).reveal();
  }

  #fitWindow() {
    const [whole] = this.frame.parts;
    const [first, last] = [this.data.displays[0], this.data.displays.at(-1)];
    const isShared = first.black === last.black && first.white === last.white;
    this.ranges = this.ranges.map((range, own) => {
      const rasters = SIDES.filter((_, side) => isShared || side === own).map((side) => whole[side]);
      return { ...range, ...usualRange(rasters.filter(Boolean)) };
    });
    for (const slider of [this.controls.level, this.controls.width]) slider.value = slider.defaultValue;
    this.redraw();
  }

  dividerIn(stage) {
    if (this.mode !== "swipe" || stage !== this.stages[0]) return undefined;
    return (stage.width * this.controls.divider.valueAsNumber) / 100;
  }

  drag(share) {
    this.controls.divider.value = 100 * share;
    this.redraw();
  }

  step(count) {
    if (!this.controls.frame) return;
    this.controls.frame.value = clamp(this.frameIndex + count, 0, this.data.frames.length - 1);
    this.redraw();
  }

  /** Read the pixel at a place, and return whether there is one. */
  point(place) {
    const [row, column] = [Math.floor(place.y), Math.floor(place.x)];
    const [height, width] = this.data.size;
    if (row < 0 || row >= height || column < 0 || column >= width) return false;
    if (this.#hasCross) this.redraw();
    this.#hasCross = false;
    this.pointed = { row, column };
    this.#read();
    return true;
  }

  tap(place) {
    if (!this.point(place)) return;
    this.#hasCross = true;
    this.redraw();
  }

  /** Move the cross by `reach`, or at least to the next cell. If it is out of sight, it starts in the middle. */
  nudge([across, down], reach, stage) {
    const [height, width] = this.data.size;
    const spot = this.pointed && stage.matrix.transformPoint(this.#middleOfCell());
    if (stage.holds(spot)) {
      const { row, column } = this.pointed;
      const [tall, wide] = this.#part.reference.cell;
      this.tap({
        x: clamp(column + across * Math.max(wide, Math.round(reach.x)), 0, width - 1),
        y: clamp(row + down * Math.max(tall, Math.round(reach.y)), 0, height - 1),
      });
    } else this.tap(this.view);
    stage.follow(this.#middleOfCell());
  }

  /** The finest part of the frame that holds the pixel that is read. */
  get #part() {
    const { parts } = this.frame;
    const { row, column } = this.pointed;
    return parts.findLast((each) => each.reference.indexOf(row, column) >= 0) ?? parts[0];
  }

  #middleOfCell() {
    const { row, column } = this.pointed;
    const [tall, wide] = this.#part.reference.cell;
    const middle = (at, side, size) => Math.min(at - (at % side) + side / 2, size - 0.5);
    return { x: middle(column, wide, this.data.size[1]), y: middle(row, tall, this.data.size[0]) };
  }

  #read() {
    const { row, column } = this.pointed;
    const [part, { maps }] = [this.#part, this.frame];
    const named = [
      ...this.data.roles.map((role, side) => [role.toLowerCase(), part[SIDES[side]]]),
      ...maps.map((map) => [map.label, map.raster]),
    ];
    const facts = named.map(([name, raster]) => {
      const index = raster.indexOf(row, column);
      return `${name} ${index < 0 ? "has no such pixel" : raster.wordsAt(index)}`;
    });
    if (part.error) facts.splice(2, 0, errorWords(part.error.values[part.error.indexOf(row, column)]));
    this.root.querySelector(".readout").value = [this.#placeWords(part, row, column), ...facts].join(" · ");
  }

  /** Name the pixel that a cell holds, which need not be the one under the pointer. */
  #placeWords({ reference, places }, row, column) {
    const [tall, wide] = reference.cell;
    const inside = places ? places.values[places.indexOf(row, column)] : 0;
    const [top, left] = this.data.corner;
    const down = top + row - (row % tall) + Math.floor(inside / wide);
    return `row ${down}, column ${left + column - (column % wide) + (inside % wide)}`;
  }
}

function errorWords(error) {
  if (Number.isFinite(error)) return `error ${signed(error, 5)}`;
  return Number.isNaN(error) ? "not counted" : "one side has no number";
}
