// Keeps the page up to date. It edits only what has changed, so the reader keeps their place:
// the selection, the focus, what is open or typed, and every scroll position.
const REFRESH_MILLISECONDS = 1500;
const main = document.querySelector("main");
let firstJob = main.dataset.job;

function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) return updateText(shown, fresh.data);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  if (shown.matches("[data-rows]:is(:hover, :focus-within)")) updateHeldRows(shown, fresh);
  else updateChildren(shown, fresh);
}

// Word by word where it can be, since a selection survives only in text that is not replaced.
function updateText(shown, text) {
  const [old, fresh] = [shown.data, text].map((each) => each.split(/(\s+)/));
  let [start, offset] = [0, 0];
  while (old.length > 1 && fresh.length > 1 && old.at(-1) === fresh.at(-1)) old.pop(), fresh.pop();
  for (const [place, word] of fresh.entries()) {
    const was = place === fresh.length - 1 ? old.slice(start).join("") : (old[start++] ?? "");
    if (was !== word) shown.replaceData(offset, was.length, word);
    offset += word.length;
  }
}

// Children are paired by their id, or else in order among those of their kind.
function updateChildren(shown, fresh) {
  const kindOf = (node) => node.id || node.nodeName;
  const unpaired = Map.groupBy(shown.childNodes, kindOf);
  const pairs = [...fresh.childNodes].map((node) => [unpaired.get(kindOf(node))?.shift(), node]);
  for (const node of [...unpaired.values()].flat()) node.remove();
  let next = shown.firstChild;
  for (const [old, node] of pairs) {
    if (old) update(old, node);
    // Moving an element would take its focus, so the text around it moves instead.
    while (old?.nodeType === Node.ELEMENT_NODE && next !== old && next.nodeType === Node.TEXT_NODE) {
      next = next.nextSibling;
    }
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
  }
}

// Under the pointer or the focus, rows keep their places, and new ones go last.
function updateHeldRows(shown, fresh) {
  const rows = new Map([...fresh.children].map((row) => [row.id, row]));
  for (const row of shown.children) {
    if (rows.has(row.id)) update(row, rows.get(row.id));
    else row.classList.add("gone");
    rows.delete(row.id);
  }
  shown.append(...rows.values());
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
  if (response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const pointedAt = [...main.querySelectorAll(":is(tr, summary, section):hover")].at(-1);
  const top = pointedAt?.getBoundingClientRect().top;
  update(main, page.querySelector("main"));
  if (pointedAt?.isConnected) scrollBy(0, pointedAt.getBoundingClientRect().top - top);
  document.title = page.title;
  firstJob ??= main.dataset.job;
  document.getElementById("replaced").hidden = [firstJob, undefined].includes(main.dataset.job);
}

async function keepFresh() {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
    if (document.hidden) continue;
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

keepFresh();
