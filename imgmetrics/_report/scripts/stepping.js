// Go from one failure to the next, by button or key.
const SLACK = 8; // pixels, as a browser rounds where it scrolls to

const failures = Array.from(document.querySelectorAll(".failure"));

/** Return the index of the failure under the top bar, or -1 while the list is there. */
function indexAtTop() {
  const edge = document.querySelector(".bar").offsetHeight + SLACK;
  return failures.findLastIndex((each) => each.getBoundingClientRect().top <= edge);
}

/** Return the failure that the reader is looking at, if there is one. */
export function failureInView() {
  return failures[failures.length > 1 ? indexAtTop() : 0];
}

/** Call `work` when a letter is pressed, unless that is a shortcut of the browser or a choice in a list. */
export function onLetter(letter, work) {
  addEventListener("keydown", (event) => {
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
    if (isTaken || event.key.toLowerCase() !== letter || event.target.closest("select")) return;
    event.preventDefault(); // or Firefox may start to search for it
    work();
  });
}

/** `bar` stays at the top of the screen. It has buttons if there are several failures. */
export function offerSteps(bar) {
  if (!bar) return;
  const keepClear = () => document.body.style.setProperty("--bar", `${bar.offsetHeight}px`);
  keepClear();
  new ResizeObserver(keepClear).observe(bar);
  const steps = bar.querySelector(".steps");
  if (!steps) return;

  function showPlace() {
    const index = indexAtTop();
    steps.querySelector("output").value = index < 0 ? "" : `${index + 1} of ${failures.length}`;
  }

  function step(count) {
    const index = indexAtTop() + count;
    if (index >= failures.length) return;
    const target = failures[index] ?? document.getElementById("list");
    target.scrollIntoView();
    target.focus({ preventScroll: true });
    showPlace();
  }

  for (const [name, count] of Object.entries({ previous: -1, next: 1 })) {
    steps.querySelector(`[name=${name}]`).onclick = () => step(count);
    onLetter(name[0], () => step(count));
  }
  addEventListener("scroll", showPlace, { passive: true });
}
