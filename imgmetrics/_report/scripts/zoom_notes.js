// Say on paper which part of its plane a zoomed picture shows, as nobody can zoom out there.
import { cellAt, clamp, spell } from "numbers";
import { axesIn } from "volumes";

const WORDS = { pair: pixelWords, dose: positionWords };
const HAIR = 1e-6; // keeps an end inside the last cell that shows

/** Return what a stage shows of its plane, as the ends down and across. Null if that is all of it. */
function partOn(stage) {
  const { left, top, right, bottom } = stage.view.bounds;
  const inverse = stage.matrix.inverse();
  const [first, last] = [{}, { x: stage.width, y: stage.height }].map((spot) => inverse.transformPoint(spot));
  if (Math.max(first.x - left, first.y - top, right - last.x, bottom - last.y) < HAIR) return null;
  const ends = (start, end, low, high) =>
    [start + HAIR, end - HAIR].map((each) => clamp(each, low + HAIR, high - HAIR));
  return [ends(first.y, last.y, top, bottom), ends(first.x, last.x, left, right)];
}

function pixelWords({ corner }, part) {
  const [rows, columns] = part.map((ends, axis) => ends.map((end) => corner[axis] + Math.floor(end)));
  return `rows ${rows.join(" to ")}, columns ${columns.join(" to ")}`;
}

function positionWords({ axes }, part, stage) {
  const spans = axesIn(Number(stage.canvas.dataset.normal)).map((axis, at) => {
    const { name, edges, positions } = axes[axis];
    return `${name} = ${part[at].map((end) => spell(positions[cellAt(edges, end)], 5)).join(" to ")} mm`;
  });
  return spans.join(", ");
}

export function noteZoom({ root, data, stages }) {
  for (const note of root.querySelectorAll(".zoom-note")) note.remove();
  // Stages that share a view show the same part, so one note serves them all.
  const isFirst = (stage) => stage === stages.find((other) => other.view === stage.view);
  for (const stage of stages.filter((each) => each.width && isFirst(each))) {
    const part = partOn(stage);
    if (!part) continue;
    const words = WORDS[root.dataset.kind](data, part, stage);
    const note = Object.assign(document.createElement("p"), { className: "zoom-note" });
    note.textContent = `Zoomed in on ${words}.`;
    stage.canvas.closest("figure").append(note);
  }
}
