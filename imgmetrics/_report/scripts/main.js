// Bring a page to life.
import { unpackAll } from "arrays";
import { DoseViewer } from "dose_viewer";
import { offerImages } from "gallery";
import { PairViewer } from "pair_viewer";
import { makeSortable } from "sorting";
import { linkStructures } from "structures";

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

async function start(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const viewer = new VIEWERS[root.dataset.kind](root, data, await unpackAll(data.arrays));
  // A browser may restore the controls when the reader comes back, and fires no event for them.
  addEventListener("pageshow", () => setTimeout(() => viewer.draw()));
  addEventListener("beforeprint", () => viewer.draw({ forPaper: true }));
  addEventListener("afterprint", () => viewer.draw());
  viewer.draw();
  return viewer;
}

offerThemes(document.querySelector(".theme"));
document.querySelectorAll("table").forEach(makeSortable);
linkStructures();
offerImages(document.querySelector(".gallery"), start);
await Promise.all(Array.from(document.querySelectorAll(".viewer"), start));
document.body.dataset.ready = "";
