// Open the image of a table's row in a dialog. Its viewer is built when it is first opened.
const QUOTED = {
  shell: (text) => (/^[\w./=+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`),
  python: (text) => JSON.stringify(text),
};

/** Copy a picture from its template, or from the worst case that already shows it. */
function build(source, start) {
  const element = document.createElement("div");
  element.append(document.importNode(source.content ?? source, true));
  element.firstElementChild.removeAttribute("id");
  const root = element.querySelector(".viewer");
  root?.querySelector("form").reset();
  return { element, name: source.dataset.name, started: root && start(root) };
}

/** `start` builds the viewer in an element, and returns it. */
export function offerImages(dialog, start) {
  if (!dialog) return;
  const built = new Map();

  async function open(row) {
    const { picture, frame } = row.dataset;
    if (picture && !built.has(picture)) {
      built.set(picture, build(document.getElementById(`picture-${picture}`), start));
    }
    const { element, started, name = row.cells[1].textContent } = built.get(picture) ?? {};
    dialog.querySelector("h2").textContent = name;
    dialog.querySelector(".opened").replaceChildren(element ?? "");
    dialog.querySelector(".left-out").hidden = Boolean(picture);
    for (const each of dialog.querySelectorAll("[data-quoted]")) {
      each.textContent = QUOTED[each.dataset.quoted](name);
    }
    dialog.showModal();
    const viewer = await started;
    if (viewer?.data.ofModels && viewer.controls.frame) viewer.controls.frame.value = frame;
    viewer?.draw();
  }

  for (const body of document.querySelectorAll(".images tbody")) {
    for (const cell of body.querySelectorAll("td:nth-child(2)")) {
      const button = document.createElement("button"); // so that the keyboard reaches the row too
      button.append(...cell.childNodes);
      cell.append(button);
    }
    body.onclick = (event) => {
      const row = event.target.closest("tr");
      const isSelecting = !getSelection().isCollapsed && !event.target.closest("button");
      if (row && !isSelecting) open(row);
    };
  }
}
