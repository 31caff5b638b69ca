// All that the reader has chosen. It lives in the address, so a reload, a link and Back restore it.

const FIRST_CHARTS = 24;
const DEFAULTS = { run: "", runs: "", tag: "", changed: false, log: false, sort: "", charts: FIRST_CHARTS };

let view;

/** A zoom is `{x, y}`. Each is a range, and `y` is null where it should fit what is in view. */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  view = { ...DEFAULTS, zooms: new Map() };
  for (const name of ["run", "runs", "tag", "sort"]) view[name] = fields.get(name) ?? "";
  for (const name of ["changed", "log"]) view[name] = fields.has(name);
  view.charts = Math.max(parseInt(fields.get("charts")) || 0, FIRST_CHARTS);
  for (const zoom of fields.getAll("zoom")) {
    const [, numbers, tag] = zoom.match(/^([^*]*)\*(.*)$/s) ?? [];
    const [x0, x1, y0, y1] = (numbers ?? "").split("_").map(Number);
    const range = (low, high) => (low < high && Number.isFinite(high - low) ? [low, high] : null);
    if (range(x0, x1)) view.zooms.set(tag, { x: [x0, x1], y: range(y0, y1) });
  }
}

function addressOf(chosen) {
  const fields = new URLSearchParams();
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    if (chosen[name] !== usual) fields.set(name, chosen[name] === true ? 1 : chosen[name]);
  }
  for (const [tag, { x, y }] of chosen.zooms) fields.append("zoom", `${[...x, ...(y ?? [])].join("_")}*${tag}`);
  return `#${String(fields).replaceAll("%2F", "/")}`;
}

/** Changes the view in place, so that Back goes to the run before, and not through each keystroke. */
function amendView(changes) {
  Object.assign(view, changes);
  history.replaceState(null, "", addressOf(view));
}

/** The view of a run, or with null of the overview. The filters go along. */
const viewOf = (run) => ({ ...view, run: run?.label ?? "", charts: FIRST_CHARTS, zooms: new Map() });

function goTo(run) {
  if (run !== shownRun()) history.pushState(null, "", addressOf(viewOf(run)));
  showView();
  scrollTo(0, 0);
  byId("heading").focus();
}

function linkTo(run, className, ...children) {
  const link = element("a", className, ...children);
  link.href = addressOf(viewOf(run));
  // The filters may have changed by the time that the link is copied, or opened in a new tab.
  link.onpointerdown = link.onfocus = () => (link.href = addressOf(viewOf(run)));
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    goTo(run);
  };
  return link;
}
