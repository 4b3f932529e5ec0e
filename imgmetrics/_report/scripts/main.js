// Bring a page to life.
import { unpackAll } from "arrays";
import { offerCommands } from "commands";
import { DoseViewer } from "dose_viewer";
import { loadWhenNear } from "failure_viewers";
import { offerImages } from "gallery";
import { PairViewer } from "pair_viewer";
import { makeSortable } from "sorting";
import { offerSteps } from "stepping";
import { linkStructures } from "structures";
import { noteZoom } from "zoom_notes";

const VIEWERS = { pair: PairViewer, dose: DoseViewer };

function offerThemes(button) {
  const root = document.documentElement;
  button.onclick = () => {
    const isDark = root.dataset.theme === "dark" || (!root.dataset.theme && prefersDark());
    root.dataset.theme = isDark ? "light" : "dark";
  };
}

function prefersDark() {
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

function drawForPaper(viewer) {
  viewer.draw({ forPaper: true });
  noteZoom(viewer);
}

/** Build the viewer in an element. Once `signal` aborts, the page lets go of it. */
async function start(root, signal) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const viewer = new VIEWERS[root.dataset.kind](root, data, await unpackAll(data.arrays));
  // A browser may restore the controls when the reader comes back, and fires no event for them.
  addEventListener("pageshow", () => setTimeout(() => viewer.draw()), { signal });
  addEventListener("beforeprint", () => drawForPaper(viewer), { signal });
  addEventListener("afterprint", () => viewer.draw(), { signal });
  signal?.addEventListener("abort", () => viewer.stop());
  viewer.draw();
  return viewer;
}

offerThemes(document.querySelector(".theme"));
document.querySelectorAll("table").forEach(makeSortable);
linkStructures();
offerImages(document.querySelector(".gallery"), start);
offerSteps(document.querySelector(".bar"));
offerCommands(document.querySelector(".ticked"));
await Promise.all(Array.from(document.querySelectorAll(".viewer"), (root) => start(root)));
await loadWhenNear(document.querySelectorAll("[data-script]"), start);
document.body.dataset.ready = "";
