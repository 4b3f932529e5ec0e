// Sort a table by the column whose heading is clicked.
const NATURAL_ORDER = new Intl.Collator(undefined, { numeric: true }); // img2 before img10

function numberIn(text) {
  return Number.parseFloat(text.replace(/,(?=\d{3})/g, "").replace("inf", "Infinity"));
}

function sortBy(heading, body) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const byText = (first, second) => sign * NATURAL_ORDER.compare(text(first), text(second));
  const byNumber = (first, second) => {
    const [one, other] = [first, second].map((row) => numberIn(text(row)));
    // Undefined scores go last, whichever way the others run.
    return Number.isNaN(one) - Number.isNaN(other) || sign * (one - other) || 0;
  };
  body.replaceChildren(...[...body.rows].sort(heading.classList.contains("number") ? byNumber : byText));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

export function makeSortable(table) {
  for (const button of table.querySelectorAll("th button")) {
    button.onclick = () => sortBy(button.parentElement, table.tBodies[0]);
  }
}
