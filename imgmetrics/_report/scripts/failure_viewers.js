// Load a failure's viewer from its own file as it comes near the screen, and drop it once it is far away.
import { failureInView } from "stepping";

const NEAR = "50%";
const FAR = "150%"; // of the screen's height

/** Run a script of picture_files, and return what it leaves on its own element. */
function read(url) {
  const script = Object.assign(document.createElement("script"), { src: url });
  return new Promise((resolve) => {
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.failure);
    };
    document.head.append(script);
  });
}

/** Change the page without moving the failure in view. Not every browser sees to that itself. */
function inPlace(change) {
  const anchor = failureInView();
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

class Slot {
  isNear = false;
  #loaded = null;

  constructor(element, start) {
    Object.assign(this, { element, start });
  }

  async load() {
    if (!this.isNear || this.#loaded) return;
    const { element } = this;
    const loaded = new AbortController();
    this.#loaded = loaded;
    const failure = await read(element.dataset.script);
    if (loaded.signal.aborted) return;
    try {
      if (failure?.version !== element.dataset.version) throw new Error("missing, or of another version");
      inPlace(() => {
        element.insertAdjacentHTML("beforeend", failure.html);
        element.style.removeProperty("--held");
      });
      const viewer = await this.start(element.querySelector(".viewer"), loaded.signal);
      if (loaded.signal.aborted) viewer.stop();
      else element.dataset.loaded = "";
    } catch {
      element.querySelector(".viewer")?.remove();
      element.querySelector(".trouble").hidden = false;
    }
  }

  drop() {
    const { element } = this;
    const viewer = element.querySelector(".viewer");
    if (viewer) element.style.setProperty("--held", `${element.getBoundingClientRect().height}px`);
    viewer?.remove();
    delete element.dataset.loaded;
    this.#loaded?.abort();
    this.#loaded = null;
  }
}

/** `start` builds the viewer in an element. The promise settles when those first in view are there. */
export function loadWhenNear(elements, start) {
  if (!elements.length) return Promise.resolve();
  const slots = new Map(Array.from(elements, (element) => [element, new Slot(element, start)]));
  // One at a time, so that those which the reader has already passed are skipped.
  let queue = Promise.resolve();

  function watch(margin, onChange) {
    const observer = new IntersectionObserver(onChange, { rootMargin: `${margin} 0px` });
    for (const element of elements) observer.observe(element);
  }

  watch(FAR, (entries) => {
    for (const { target, isIntersecting } of entries) if (!isIntersecting) slots.get(target).drop();
  });
  return new Promise((resolve) => {
    watch(NEAR, (entries) => {
      for (const { target, isIntersecting } of entries) {
        const slot = slots.get(target);
        slot.isNear = isIntersecting;
        if (isIntersecting) queue = queue.then(() => slot.load());
      }
      resolve(queue);
    });
  });
}
