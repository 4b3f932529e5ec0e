// The doses and gamma along one axis. The charts count in percent of their width and height.

/** `lines` has, by the class of its path, a value for each of `places` and the ends of their scale. */
export function drawProfile(figure, places, cross, lines) {
  for (const [name, { values, low, high }] of Object.entries(lines)) {
    const steps = values.map((value, at) => {
      if (Number.isNaN(value)) return "";
      const isJoined = name === "prediction" && at > 0 && !Number.isNaN(values[at - 1]);
      const down = (100 * (high - Math.min(value, high))) / (high - low);
      return `${isJoined ? "L" : "M"}${places[at].toFixed(2)},${down.toFixed(2)}h0`;
    });
    figure.querySelector(`.${name}`).setAttribute("d", steps.join(""));
  }
  for (const path of figure.querySelectorAll(".cross")) path.setAttribute("d", `M${places[cross]},0v100`);
}
