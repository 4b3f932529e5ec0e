// What the sliders of both viewers share.

/** Make each button beside a slider move it by one step, which a drag over many slices cannot do. */
export function linkSteppers(root) {
  for (const button of root.querySelectorAll(".stepper button")) {
    const slider = button.parentElement.querySelector("input");
    button.onclick = () => {
      slider.value = slider.valueAsNumber + Number(button.value);
      slider.dispatchEvent(new Event("input", { bubbles: true }));
    };
  }
}

/** Lengthen a slider that counts doublings, until it can turn a picture down by each of `factors`. */
export function reachDown(slider, ...factors) {
  const doublings = Math.ceil(Math.log2(Math.min(Math.max(...factors), 1e300)));
  if (slider) slider.min = Math.min(slider.min, -doublings);
}
