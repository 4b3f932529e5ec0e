// Linked planes through two doses: the dose, and beside it gamma or the difference. The sliders hold the place.
import { CLEAR, mix, painted, rampOf, rgb, showKey } from "colours";
import { cellAt, clamp, signed, spell } from "numbers";
import { drawProfile } from "profiles";
import { linkSteppers, reachDown } from "sliders";
import { oncePerFrame, Stage, strokeWithRim, View, writeWithRim } from "stage";
import { hiddenStructures, onStructuresChanged } from "structures";
import { axesIn, contour, Volume } from "volumes";

const MARGIN = 1.15;
const CLEAR_SHARE = 0.03; // of the highest dose, below which the CT shows through alone

export class DoseViewer {
  redraw = oncePerFrame(() => this.draw());
  #contours = new Map();

  constructor(root, data, arrays) {
    const volumeOf = (given) => given && new Volume(given, arrays[given.array]);
    Object.assign(this, { root, data, scrollsSlices: data.planes.length > 1 });
    [this.reference, this.difference, this.ct] = [data.reference, data.difference, data.ct].map(volumeOf);
    [this.gammas, this.structures] = [data.gammas, data.structures].map((list) => list.map(volumeOf));
    this.centres = data.axes.map(({ edges }) =>
      edges.slice(1).map((edge, index) => (edge + edges[index]) / 2),
    );
    this.views = new Map(data.planes.map((normal) => [normal, this.#viewOf(normal)]));
    this.stages = Array.from(
      root.querySelectorAll("canvas"),
      (canvas) => new Stage(canvas, this.views.get(Number(canvas.dataset.normal)), this),
    );
    const form = root.querySelector("form");
    this.controls = form.elements;
    reachDown(this.controls.gain, data.largestDifference / data.differenceLimit);
    linkSteppers(form);
    form.oninput = () => this.#forgetPointer();
    form.onreset = () => {
      for (const view of this.views.values()) view.reset();
      this.#forgetPointer();
    };
    root.querySelectorAll(".marks button").forEach((button, index) => {
      button.onclick = () => this.#jumpTo(data.marks[index]);
    });
    root.onpointerleave = () => this.#forgetPointer();
    onStructuresChanged(this.redraw);
  }

  /** All planes have one scale, and open on the region that has dose. */
  #viewOf(normal) {
    const { axes, region } = this.data;
    const whole = axes.map(({ edges }) => [edges[0], edges.at(-1)]);
    const dosed = axes.map(({ edges }, axis) => region[axis].map((index) => edges[index]));
    const longest = (ends) => Math.max(...ends.map(([low, high]) => high - low));
    const [down, across] = axesIn(normal);
    const view = new View({
      bounds: {
        left: whole[across][0],
        right: whole[across][1],
        top: whole[down][0],
        bottom: whole[down][1],
      },
      span: { x: longest(whole), y: longest(whole) },
      mostZoom: 64,
    });
    const [x, y] = [across, down].map((axis) => (dosed[axis][0] + dosed[axis][1]) / 2);
    view.home = { x, y, zoom: clamp(longest(whole) / longest(dosed) / MARGIN, 1, 8) };
    view.reset();
    return view;
  }

  /** The voxel in which the planes cross. */
  get voxel() {
    return [0, 1, 2].map((axis) => this.controls[`slice${axis}`].valueAsNumber);
  }

  #moveTo(voxel) {
    voxel.forEach((index, axis) => {
      this.controls[`slice${axis}`].value = index;
    });
    this.#forgetPointer();
  }

  #forgetPointer() {
    this.pointed = null;
    this.redraw();
  }

  #jumpTo({ at, map }) {
    if (map !== null) this.controls.map.value = map;
    for (const [normal, view] of this.views) Object.assign(view, this.#placeIn(normal, at));
    this.#moveTo(at);
    this.stages[1].reveal();
  }

  #dosePlane(side, normal, index) {
    const [reference, difference] = [this.reference, this.difference].map((each) =>
      each.plane(normal, index),
    );
    return side === "reference"
      ? reference
      : (row, column) => reference(row, column) + difference(row, column);
  }

  /** Return what a stage shows: a function for its planes, their colours, and the words of its key. */
  #layer(shows) {
    const { data, controls } = this;
    const unit = data.unit && ` ${data.unit}`;
    if (shows === "dose") {
      const side = controls.dose.value;
      const ramp = rampOf("amount", 0, data.highest);
      return {
        plane: (normal, index) => this.#dosePlane(side, normal, index),
        colour: (dose) => (this.ct && dose < CLEAR_SHARE * data.highest ? CLEAR : ramp(dose)),
        key: ["amount", "0", `${side} dose`, `${spell(data.highest)}${unit}`],
      };
    }
    const gamma = this.gammas[controls.map.value];
    if (gamma) {
      return {
        plane: (normal, index) => gamma.plane(normal, index),
        colour: rampOf("gamma", 0, 2 + gamma.step), // so that exactly 1 passes
        key: ["gamma", "0", `gamma, ${data.gammas[controls.map.value].label}`, "≥ 2"],
      };
    }
    const limit = data.differenceLimit / 2 ** controls.gain.valueAsNumber;
    const ramp = rampOf("error", -limit, limit);
    return {
      plane: (normal, index) => this.difference.plane(normal, index),
      colour: (error) => (this.ct && Math.abs(error) < 0.1 * limit ? CLEAR : ramp(error)),
      key: ["error", `≤ ${spell(-limit, 3)}`, "prediction - reference", `≥ ${signed(limit, 3)}${unit}`],
    };
  }

  draw({ forPaper = false } = {}) {
    const { voxel, controls } = this;
    controls.gain.parentElement.hidden = Boolean(this.gammas[controls.map.value]);
    this.root.querySelectorAll(".marks button").forEach((button, index) => {
      const { map } = this.data.marks[index];
      button.hidden = Boolean(this.gammas[map]) && map !== Number(controls.map.value);
    });
    for (const stage of this.stages) {
      const context = stage.begin({ forPaper });
      if (!context) continue;
      const normal = Number(stage.canvas.dataset.normal);
      const layer = this.#layer(stage.canvas.dataset.shows);
      this.#drawValues(stage, context, layer, normal, voxel[normal]);
      this.#drawLines(stage, context, normal, voxel[normal]);
      this.#drawSigns(stage, context, normal, voxel);
      showKey(stage.canvas.nextElementSibling, ...layer.key);
    }
    for (const heading of this.root.querySelectorAll("h3 span")) {
      const normal = Number(heading.dataset.normal);
      const { slices } = this.data.axes[normal];
      heading.textContent = `slice ${slices[voxel[normal]]}, ${this.#placeWords([normal], voxel)}`;
    }
    for (const figure of this.root.querySelectorAll(".profiles figure")) this.#drawProfile(figure, voxel);
    this.#read(this.pointed ?? voxel);
  }

  #drawProfile(figure, voxel) {
    const { axes, lowest, highest, gammas } = this.data;
    const axis = Number(figure.dataset.axis);
    const { edges, name } = axes[axis];
    const along = (volume) => this.centres[axis].map((_, index) => volume.at(voxel.with(axis, index)));
    const criterion = this.controls.map.value in gammas ? this.controls.map.value : 0;
    const [reference, difference, gamma] = [this.reference, this.difference, this.gammas[criterion]].map(
      along,
    );
    const places = this.centres[axis].map(
      (centre) => (100 * (centre - edges[0])) / (edges.at(-1) - edges[0]),
    );
    drawProfile(figure, places, voxel[axis], {
      reference: { values: reference, low: lowest, high: highest },
      prediction: { values: reference.map((dose, at) => dose + difference[at]), low: lowest, high: highest },
      passing: { values: gamma.map((value) => (value > 1 ? NaN : value)), low: 0, high: 2 },
      failing: { values: gamma.map((value) => (value > 1 ? value : NaN)), low: 0, high: 2 },
    });
    const others = this.#namedAxes.filter((other) => other !== axis);
    figure.querySelector("b").textContent = `Along ${name}, at ${this.#placeWords(others, voxel)}`;
    figure.querySelector(".criterion").textContent = `gamma, ${gammas[criterion].label}`;
  }

  #drawValues(stage, context, layer, normal, index) {
    const [down, across] = axesIn(normal);
    const { width, height } = stage;
    const inverse = stage.matrix.inverse();
    const cells = (edges) => [
      Int32Array.from({ length: height }, (_, y) => cellAt(edges[down], inverse.d * (y + 0.5) + inverse.f)),
      Int32Array.from({ length: width }, (_, x) => cellAt(edges[across], inverse.a * (x + 0.5) + inverse.e)),
    ];
    const [rows, columns] = cells(this.data.axes.map(({ edges }) => edges));
    const valueAt = layer.plane(normal, index);
    const beneath = this.ct && this.#ctColours(normal, index, cells(this.data.ct.edges));
    const opacity = this.controls.opacity?.valueAsNumber;
    const canvas = painted(width, height, (pixels) => {
      for (let y = 0, at = 0; y < height; y++) {
        for (let x = 0; x < width; x++, at++) {
          if (rows[y] < 0 || columns[x] < 0) continue;
          const value = valueAt(rows[y], columns[x]);
          const colour = Number.isNaN(value) ? CLEAR : layer.colour(value);
          pixels[at] = beneath ? mix(colour, beneath(y, x), colour === CLEAR ? 0 : opacity) : colour;
        }
      }
    });
    context.imageSmoothingEnabled = false;
    context.drawImage(canvas, 0, 0);
  }

  #ctColours(normal, index, [rows, columns]) {
    const valueAt = this.ct.plane(normal, cellAt(this.data.ct.edges[normal], this.centres[normal][index]));
    const [black, white] = this.controls.window.value.split(" to ").map(Number);
    return (y, x) => {
      const grey = clamp((255 * (valueAt(rows[y], columns[x]) - black)) / (white - black), 0, 255) || 0;
      return rgb(grey, grey, grey);
    };
  }

  #drawLines(stage, context, normal, index) {
    const stroke = (name, valueAt, level, colour, width) => {
      const key = `${name} ${level} ${normal} ${index}`;
      if (this.#contours.size > 2000) this.#contours.clear();
      if (!this.#contours.has(key)) {
        this.#contours.set(key, contour(valueAt, level, ...axesIn(normal).map((axis) => this.centres[axis])));
      }
      const path = new Path2D();
      path.addPath(this.#contours.get(key), stage.matrix);
      strokeWithRim(context, path, colour, width);
    };
    const hidden = hiddenStructures();
    this.structures.forEach((mask, at) => {
      if (!hidden.has(at)) stroke(at, mask.plane(normal, index), 0.5, this.data.structures[at].colour, 2);
    });
    if (stage.canvas.dataset.shows !== "dose" || !this.controls.isodoses.checked) return;
    const side = this.controls.dose.value;
    this.root.querySelectorAll(".isodoses i").forEach((swatch, at) => {
      const { dose } = this.data.isodoses[at];
      stroke(side, this.#dosePlane(side, normal, index), dose, getComputedStyle(swatch).color, 0.9);
    });
  }

  /** Draw the crosshair, the patient's sides and a ruler. */
  #drawSigns(stage, context, normal, voxel) {
    const [down, across] = axesIn(normal);
    const { width, height } = stage;
    stage.drawCross(context, this.#placeIn(normal, voxel));
    const [[left, right], [top, bottom]] = [across, down].map((axis) => this.data.axes[axis].ends);
    if (left) {
      writeWithRim(context, left, 10, height / 2);
      writeWithRim(context, right, width - 10, height / 2);
      writeWithRim(context, top, width / 2, 11);
      writeWithRim(context, bottom, width / 2, height - 10);
    }
    const mm = 10 ** Math.floor(Math.log10(width / 3 / stage.scale.x));
    strokeWithRim(context, new Path2D(`M8,${height - 8}h${mm * stage.scale.x}`), "white");
    writeWithRim(context, `${spell(mm)} mm`, 8, height - 20, "left");
  }

  #placeIn(normal, voxel) {
    const [y, x] = axesIn(normal).map((axis) => this.centres[axis][voxel[axis]]);
    return { x, y };
  }

  /** The axes that say where a voxel is: x, y and z in a patient. */
  get #namedAxes() {
    const { axes } = this.data;
    return axes[0].ends ? [2, 1, 0] : [0, 1, 2].filter((axis) => axes[axis].slices.length > 1);
  }

  #placeWords(axes, voxel) {
    const wordsOf = ({ name, positions }, index) => `${name} = ${spell(positions[index], 5)}`;
    return `${axes.map((axis) => wordsOf(this.data.axes[axis], voxel[axis])).join(", ")} mm`;
  }

  #read(voxel) {
    const { data } = this;
    const amount = (value, words) => `${words}${Number.isNaN(value) || !data.unit ? "" : ` ${data.unit}`}`;
    const [reference, difference] = [this.reference.at(voxel), this.difference.at(voxel)];
    const facts = [
      this.#placeWords(this.#namedAxes, voxel),
      `reference ${amount(reference, spell(reference))}`,
      `prediction ${amount(difference, spell(reference + difference))}`,
      `difference ${amount(difference, signed(difference, 3))}`,
      ...this.gammas.map((gamma, index) => {
        const value = gamma.at(voxel);
        return `gamma ${Number.isNaN(value) ? "not analysed" : spell(value)} (${data.gammas[index].label})`;
      }),
    ];
    if (this.ct) {
      const at = voxel.map((index, axis) => cellAt(data.ct.edges[axis], this.centres[axis][index]));
      facts.push(`CT ${spell(this.ct.at(at))} HU`);
    }
    this.root.querySelector(".readout").value = facts.join(" · ");
  }

  #voxelAt(place, stage) {
    const { voxel } = this;
    const [down, across] = axesIn(Number(stage.canvas.dataset.normal));
    voxel[down] = cellAt(this.data.axes[down].edges, place.y);
    voxel[across] = cellAt(this.data.axes[across].edges, place.x);
    return voxel.includes(-1) ? null : voxel;
  }

  point(place, stage) {
    this.pointed = this.#voxelAt(place, stage);
    this.#read(this.pointed ?? this.voxel);
  }

  tap(place, stage) {
    this.#moveTo(this.#voxelAt(place, stage) ?? this.voxel);
  }

  /** Move the cross by `reach`, or at least to the next voxel. */
  nudge([across, down], reach, stage) {
    const { voxel } = this;
    const normal = Number(stage.canvas.dataset.normal);
    const [axis, way, length] = down
      ? [axesIn(normal)[0], down, reach.y]
      : [axesIn(normal)[1], across, reach.x];
    const centres = this.centres[axis];
    const start = centres[voxel[axis]];
    while (voxel[axis] + way in centres && Math.abs(centres[voxel[axis]] - start) <= length)
      voxel[axis] += way;
    stage.follow(this.#placeIn(normal, voxel));
    this.#moveTo(voxel);
  }

  /** Return whether there was such a slice. */
  step(count, stage) {
    const { voxel } = this;
    const normal = Number(stage.canvas.dataset.normal);
    voxel[normal] += count;
    if (!(voxel[normal] in this.centres[normal])) return false;
    this.#moveTo(voxel);
    return true;
  }
}
