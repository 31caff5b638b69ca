// Lays the page out. Long lists come a batch at a time, and a chart is drawn when it is in view.

const survey = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const SEVERITIES = ["error", "warning", "info"];
const bySeverity = (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
const nameOf = (run) => (run.name === "." ? survey.path : run.name);
const isMarked = (curve) => curve.order !== null || curve.damage.length > 0;
const filterOf = (id) => {
  const wanted = byId(id).value.trim().toLowerCase();
  return (text) => printable(text).toLowerCase().includes(wanted);
};

let shownRun;
const undrawn = new Map();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting || !undrawn.has(target)) continue;
      watcher.unobserve(target);
      // One chart to a task, so that typing and scrolling get their turn.
      setTimeout(() => {
        if (undrawn.has(target)) drawCurve(target, undrawn.get(target), byId("log-scale").checked);
        undrawn.delete(target);
      });
    }
  },
  { rootMargin: "300px" },
);

/** Fill `holder` with the first `batch` items, and a button for more. Rows go in `list`. */
function fill(holder, items, batch, render, list = holder) {
  const more = element("button", "more");
  let shown = 0;
  more.onclick = () => {
    list.append(...items.slice(shown, shown + batch).map(render));
    shown += batch;
    more.textContent = `Show more (${grouped(items.length - shown)} left)`;
    if (shown < items.length) holder.append(more);
    else more.remove();
  };
  holder.replaceChildren(...(list === holder ? [] : [list]));
  more.onclick();
}

function fillTable(holder, headings, items, batch, cellsOf) {
  const row = (name, cells) => element("tr", "", ...cells.map((cell) => element(name, "", cell)));
  const table = element("table", "", row("th", headings));
  fill(holder, items, batch, (item) => row("td", cellsOf(item)), table);
}

/** Each bar is a class and its two ends, as fractions. */
function track(...bars) {
  const nodes = bars.map(([className, from, to]) => {
    const bar = element("i", className);
    bar.style.left = `min(${100 * from}%, 100% - 3px)`;
    bar.style.width = `${100 * (to - from)}%`;
    return bar;
  });
  return element("div", "track", ...nodes);
}

function showTotals() {
  const { runs } = survey;
  const tags = runs.flatMap((run) => run.tags);
  const tiles = [
    ["", runs.length === 1 ? "run" : "runs", runs.length, grouped],
    ["", "on disk", survey.bytes, byteSize],
    ["", "points kept", total(tags, (tag) => tag.points), grouped],
    ["orphaned", "orphaned", total(tags, (tag) => tag.orphaned_points), grouped],
    ["moved", "split off", total(tags, (tag) => tag.moved_points), grouped],
    ["damage", "damaged", total(runs, (run) => run.lost_bytes), byteSize],
  ];
  for (const [className, label, count, spell] of tiles) {
    if (className && !count) continue;
    const parts = [element("dt", "", label), element("dd", "", spell(count))];
    byId("totals").append(element("div", className, ...parts));
  }
}

function showRuns() {
  const wanted = filterOf("run-filter");
  fill(byId("runs"), survey.runs.filter((run) => wanted(nameOf(run))), 200, (run) => {
    const orphans = run.orphaned_points ? ` · ${grouped(run.orphaned_points)} orphaned` : "";
    const about = element("small", "", byteSize(run.bytes) + orphans);
    const button = element("button", `run ${run.worst ?? ""}`, ...wrappable(nameOf(run)), about);
    button.setAttribute("aria-current", run === shownRun);
    button.onclick = () => {
      document.querySelector(".run[aria-current=true]")?.setAttribute("aria-current", false);
      button.setAttribute("aria-current", true);
      showRun(run);
      scrollTo(0, 0);
    };
    return button;
  });
}

function showAttempts(run) {
  const ranged = run.attempts.filter((attempt) => attempt.tag !== null);
  const low = ranged.reduce((step, attempt) => Math.min(step, attempt.first_step), Infinity);
  const high = ranged.reduce((step, attempt) => Math.max(step, attempt.last_step), -Infinity);
  const at = (step) => (step - low) / (high - low || 1);
  const headings = ["", "Started (UTC)", "Timeline", "Steps", "Outcome"];
  fillTable(byId("attempts"), headings, [...run.attempts.entries()], 10, ([index, attempt]) => {
    const { first_step: first, last_step: last, last_kept_step: kept, moved_to: home } = attempt;
    const bars = [];
    if (first !== null && kept !== last) bars.push(["orphaned", at(kept ?? first), at(last)]);
    if (kept !== null) bars.push([home ? "moved" : "kept", at(first), at(kept)]);
    const outcomes = [];
    if (attempt.orphaned_points) outcomes.push(`${grouped(attempt.orphaned_points)} orphaned`);
    if (home) outcomes.push(`split off to ${home.split("/").pop()}`);
    const outcome = outcomes.join(", ") || (attempt.points ? "all kept" : "no data");
    const timeline = track(...bars);
    timeline.title = [attempt.tag ?? "", ...attempt.files.slice(0, 5)].map(printable).join("\n");
    return [String(index + 1), moment(attempt.start_time), timeline, stepRange(first, last), outcome];
  });
}

function showKinds(run) {
  const headings = ["Kind", "Tags", "", "Bytes"];
  fillTable(byId("kinds"), headings, Object.entries(run.kinds), 20, ([kind, share]) => [
    kind.replace("_", " "),
    share.tags ? grouped(share.tags) : "",
    track([kind === "damage" ? "damage" : "kept", 0, share.bytes / run.bytes]),
    byteSize(share.bytes),
  ]);
}

function showFindings(run) {
  byId("findings-card").hidden = !run.findings.length;
  fill(byId("findings"), [...run.findings].sort(bySeverity), 5, (finding) => {
    const id = element("b", "", finding.id);
    id.title = finding.severity;
    const text = element("p", "", finding.message, " ", element("small", "", place(finding)));
    return element("div", `finding ${finding.severity}`, id, text);
  });
}

/** Why the curve changes: a class, a heading, the reason and its place, for each change. */
function evidenceFor(run, curve) {
  const notes = curve.lines.flatMap((line) => {
    const points = counted(line.points, "point");
    if (line.fate === "moved") {
      const reason = `The job started over, so this history moves to the run ${line.run}.`;
      return [["moved", `Rerun: ${points}`, reason, ""]];
    }
    if (line.fate === "kept") return [];
    const cut = run.cuts[line.cut];
    return [["orphaned", `Cut ${line.cut + 1}: ${points}`, sentence(cut.reason), place(cut)]];
  });
  if (curve.order && !notes.length) {
    notes.push(["kept", "Reordered", "The files' names did not sort in the order of writing.", ""]);
  }
  for (const mark of curve.damage) {
    const finding = run.findings[mark.finding];
    const heading = `Damage near step ${stepRange(mark.from, mark.to)}`;
    notes.push(["damage", heading, sentence(finding.message), place(finding)]);
  }
  return notes;
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function curveCard(run, curve) {
  const logged = total(curve.lines, (line) => line.points);
  const drawn = total(curve.lines, (line) => line.drawn);
  const kept = curve.lines.find((line) => line.fate === "kept")?.points ?? 0;
  const about = [counted(logged, "point"), curve.order ? `${grouped(kept)} kept` : "unchanged"];
  if (drawn < logged) about.push(`${grouped(drawn)} drawn`);
  const heading = element("h3", "", curve.tag, " ", element("span", "aside", about.join(" · ")));
  const chart = element("div", "chart");
  const card = element("section", "card curve", heading, chart);
  if (isMarked(curve)) {
    const evidence = element("div", "evidence");
    fill(evidence, evidenceFor(run, curve), 20, ([className, title, reason, where]) =>
      element("p", className, element("b", "", title), reason, element("small", "", where)),
    );
    card.classList.add("wide");
    card.append(evidence);
  }
  undrawn.set(chart, curve);
  watcher.observe(chart);
  return card;
}

function showTags() {
  const run = shownRun;
  const wanted = filterOf("tag-filter");
  const all = !byId("changed-only").checked;
  watcher.disconnect();
  undrawn.clear();
  document.querySelectorAll(".js-plotly-plot").forEach((node) => Plotly.purge(node));
  const curves = run.curves.filter((curve) => wanted(curve.tag) && (all || isMarked(curve)));
  curves.sort((a, b) => isMarked(b) - isMarked(a));
  fill(byId("curves"), curves, 24, (curve) => curveCard(run, curve));
  if (!curves.length) byId("curves").append(element("p", "aside", "No scalar curves to show."));

  const marked = new Set(curves.map((curve) => curve.tag));
  const changed = (tag) => tag.orphaned_points || tag.moved_points || marked.has(tag.tag);
  const tags = run.tags.filter((tag) => wanted(tag.tag) && (all || changed(tag)));
  tags.sort((a, b) => b.bytes - a.bytes);
  const headings = ["Tag", "Kind", "Kept", "Orphaned", "Split off", "Steps", "Min", "Max", "Last", "Bytes"];
  fillTable(byId("tags"), headings, tags, 50, (tag) => [
    tag.tag,
    tag.kind.replace("_", " "),
    grouped(tag.points),
    ...[tag.orphaned_points, tag.moved_points].map((count) => (count ? grouped(count) : "")),
    stepRange(tag.first_step, tag.last_step),
    ...[tag.min, tag.max, tag.last].map(rounded),
    byteSize(tag.bytes),
  ]);
}

function showRun(run) {
  shownRun = run;
  byId("run-name").textContent = printable(nameOf(run));
  byId("run-size").textContent = `${byteSize(run.bytes)}, ${counted(run.files, "event file")}`;
  showAttempts(run);
  showKinds(run);
  showFindings(run);
  showTags();
}

function start() {
  const runs = new Map(survey.runs.map((run) => [run.name, Object.assign(run, { findings: [] })]));
  for (const finding of survey.findings) runs.get(finding.run ?? ".")?.findings.push(finding);
  for (const run of survey.runs) run.worst = [...run.findings].sort(bySeverity)[0]?.severity;
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  survey.runs.sort((a, b) => byName(a.name, b.name));
  document.querySelector("nav").hidden = survey.runs.length < 2;
  byId("run-filter").oninput = showRuns;
  for (const id of ["tag-filter", "changed-only", "log-scale"]) byId(id).oninput = showTags;
  matchMedia("(prefers-color-scheme: dark)").onchange = showTags;
  showTotals();
  showRun(survey.runs.find((run) => run.worst === "error") ?? survey.runs[0]);
  showRuns();
}

start();
