// A curve's points as Plotly's traces. Plotly reads markup in labels, so it gets no users' text.

const MAX_DOTTED_POINTS = 40;
const FATES = { aside: "set aside", kept: "kept", dropped: "dropped" };

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** A null among the points breaks the line. */
function trace(points, axis, style) {
  return {
    type: "scatter",
    mode: "lines",
    xaxis: `x${axis}`,
    yaxis: `y${axis}`,
    x: points.map((point) => point?.step ?? null),
    y: points.map((point) => (Number.isFinite(point?.value) ? point.value : null)),
    ...style,
  };
}

function hoverText(line) {
  if (line.fate === "kept") return "kept";
  return `${causeOf(line)}: ${FATES[line.fate]}<br>${stretchOf(line)}`;
}

/** Points in the order given, coloured by fate, with the jumps between. NaN is put at `foot`. */
function tracesOf(points, axis, foot) {
  const byFate = { aside: [], kept: [], dropped: [] };
  const jumps = [];
  points.forEach((point, index) => {
    const previous = points[index - 1];
    if (previous && previous.line !== point.line) {
      byFate[previous.line.fate].push(null);
      jumps.push(previous, point, null);
    }
    byFate[point.line.fate].push(point);
  });
  const nonFinite = points.filter(({ value }) => !Number.isFinite(value));
  const traces = [
    trace(jumps, axis, { name: "jumps", line: { color: colour("jump"), width: 1 }, hoverinfo: "skip" }),
    ...Object.entries(byFate).map(([fate, own]) => fateTrace(fate, own, axis, points.length <= MAX_DOTTED_POINTS)),
    trace(nonFinite.map(({ step }) => ({ step, value: foot })), axis, {
      name: "not finite",
      mode: "markers",
      marker: { symbol: "x", size: 7, color: colour("ink") },
      text: nonFinite.map(({ value, line }) => `${value}<br>${hoverText(line)}`),
      hovertemplate: "step %{x:,}: %{text}<extra></extra>",
    }),
  ];
  return traces.filter(({ x }) => x.length);
}

function fateTrace(fate, points, axis, isDotted) {
  // A point with no neighbour has no line to show it.
  const isAlone = (at) => ![points[at - 1], points[at + 1]].some((next) => Number.isFinite(next?.value));
  const sizes = points.map((point, at) => (point && (isDotted || isAlone(at)) ? 5 : 0));
  return trace(points, axis, {
    name: fate,
    mode: sizes.some(Boolean) ? "lines+markers" : "lines",
    line: { color: colour(fate), width: 1.6 },
    marker: { size: sizes, opacity: 1, line: { width: 0 } },
    text: points.map((point) => (point ? (point.line.hover ??= hoverText(point.line)) : "")),
    hovertemplate: "step %{x:,}: %{y:.6~g}<br>%{text}<extra></extra>",
  });
}
