// The list of runs beside the page, and its filter.

const LISTED_RUNS = 200;

/** Its dot has the colour of the run's worst finding. */
function runLink(run, className, ...more) {
  const worst = run.findings[0]?.severity;
  const link = linkTo(run, `${className} ${worst ?? ""}`, element("span", "dotted", ...wrappable(run.label)), ...more);
  if (worst) link.title = [...new Set(run.findings.map(({ id }) => id))].join(", ");
  return link;
}

function showNav() {
  const [holder, runs, shown] = [byId("runs"), listedRuns(), shownRun()];
  const entry = (run) => {
    const changes = [[run.dropped_points, "dropped"], [run.set_aside_points, "set aside"]].filter(([count]) => count);
    const about = [byteSize(run.bytes), ...changes.map(([count, fate]) => `${grouped(count)} ${fate}`)];
    const link = runLink(run, "run", element("small", "", about.join(" · ")));
    if (run === shown) link.setAttribute("aria-current", "page");
    return link;
  };
  const scrolled = holder.scrollTop;
  fill(holder, runs, entry, { batch: LISTED_RUNS, first: Math.max(runs.indexOf(shown) + 10, LISTED_RUNS) });
  put(byId("no-runs"), runs.length || !shown ? "" : noMatch("run", view.runs));
  const current = holder.querySelector("[aria-current]");
  oneTabStop(holder, "a", current);
  holder.scrollTop = scrolled;
  const top = current ? current.offsetTop - scrolled : 0;
  if (top < 0 || top > holder.clientHeight - 20) holder.scrollTop += top - holder.clientHeight / 3;
}

/** Enter picks the one match. With several, it and the down arrow go on to the list. */
function onFilterKey(event) {
  if (!["Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
  event.preventDefault();
  const runs = listedRuns();
  const match = runs.length === 1 ? runs[0] : runs.find((run) => run.label === view.runs.trim());
  if (match && event.key === "Enter") goTo(match);
  else byId(shownRun() ? "runs" : "run-table").querySelector("a")?.focus();
}
