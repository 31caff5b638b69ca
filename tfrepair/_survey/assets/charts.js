// Draws one curve. Plotly reads markup in its labels, so it is never given users' text.

const MAX_LABELLED_CUTS = 8;
const MAX_MARKED_CUTS = 40;
const MAX_DOTTED_POINTS = 40;
const FATES = { kept: "kept", orphaned: "orphaned", moved: "split off" };

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function unpack(packed) {
  const Type = { i4: Int32Array, f4: Float32Array, f8: Float64Array }[packed.slice(0, 2)];
  return new Type(Uint8Array.from(atob(packed.slice(3)), (c) => c.charCodeAt(0)).buffer);
}

/** The curve's points, line after line. */
function pointsOf(curve) {
  const steps = unpack(curve.steps);
  const values = unpack(curve.values);
  let index = 0;
  return curve.lines.flatMap((line) =>
    Array.from({ length: line.drawn }, () => ({ line, step: steps[index], value: values[index++] })),
  );
}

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

/** Points in the order in which a loader reads them, coloured by fate, with the jumps between. */
function tracesOf(points, axis, few) {
  const byFate = { moved: [], kept: [], orphaned: [] };
  const jumps = [];
  points.forEach((point, index) => {
    const previous = points[index - 1];
    if (previous && previous.line !== point.line) {
      byFate[previous.line.fate].push(null);
      jumps.push(previous, point, null);
    }
    byFate[point.line.fate].push(point);
  });
  const line = { color: colour("jump"), width: 1 };
  const traces = [trace(jumps, axis, { name: "jumps", line, hoverinfo: "skip" })];
  for (const [fate, own] of Object.entries(byFate)) {
    // A point with no neighbour has no line to show it.
    const alone = (index) => ![own[index - 1], own[index + 1]].some((p) => Number.isFinite(p?.value));
    const sizes = own.map((_, index) => (few || alone(index) ? 5 : 0));
    const dotted = own.some((point, index) => point && sizes[index]);
    traces.push(
      trace(own, axis, {
        name: fate,
        mode: dotted ? "lines+markers" : "lines",
        line: { color: colour(fate), width: 1.6 },
        marker: { size: sizes, opacity: 1, line: { width: 0 } },
        hovertemplate: `step %{x:,}<br>%{y:.6~g}<br>${FATES[fate]}<extra></extra>`,
      }),
    );
  }
  const nonFinite = points.filter((point) => !Number.isFinite(point.value));
  const floor = points.reduce((low, p) => (p.value < low && p.value > -Infinity ? p.value : low), Infinity);
  traces.push(
    trace(nonFinite.map(({ step }) => ({ step, value: floor < Infinity ? floor : 0 })), axis, {
      name: "not finite",
      mode: "markers",
      marker: { symbol: "x", size: 7, color: colour("ink") },
      text: nonFinite.map((point) => String(point.value)),
      hovertemplate: "step %{x:,}<br>%{text}<extra></extra>",
    }),
  );
  return traces.filter(({ x }) => x.length);
}

function marksOf(curve, points) {
  const upright = { xref: "x", yref: "y domain", y0: 0, y1: 1, layer: "below" };
  const shapes = curve.damage.map(({ from, to }) => ({
    ...upright,
    name: "damage",
    type: "rect",
    x0: from,
    x1: to,
    opacity: 0.35,
    fillcolor: colour("damage"),
    line: { color: colour("damage"), width: 4 },
  }));
  const cuts = points
    .filter(({ line }, index) => line.cut !== null && line !== points[index - 1]?.line)
    .slice(0, MAX_MARKED_CUTS);
  const labels = new Map();
  for (const { step, line } of cuts) labels.set(step, [...(labels.get(step) ?? []), line.cut + 1]);
  const dotted = { color: colour("ink"), width: 1, dash: "dot" };
  for (const step of labels.keys()) {
    shapes.push({ ...upright, name: "cut", type: "line", x0: step, x1: step, line: dotted });
  }
  const annotations = [...labels].map(([x, numbers]) => ({
    x,
    xref: "x",
    y: 1,
    yref: "y domain",
    yanchor: "top",
    xanchor: "left",
    showarrow: false,
    text: `cut ${numbers.slice(0, 3).join(", ")}${numbers.length > 3 ? "…" : ""}`,
    font: { color: colour("ink") },
  }));
  return { shapes, annotations: labels.size <= MAX_LABELLED_CUTS ? annotations : [] };
}

function drawCurve(node, curve, logScale) {
  const points = pointsOf(curve);
  const axis = { gridcolor: colour("rule"), zeroline: false, automargin: true, ticklabelstandoff: 3, exponentformat: "SI" };
  const yaxis = { ...axis, type: logScale ? "log" : "linear", exponentformat: "e", nticks: 6 };
  const layout = {
    ...marksOf(curve, points),
    xaxis: { ...axis, type: "linear" },
    yaxis,
    margin: { l: 44, r: 8, t: 22, b: 24 },
    font: { family: getComputedStyle(node).fontFamily, size: 11, color: colour("soft") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "closest",
    showlegend: false,
  };
  const few = points.length <= MAX_DOTTED_POINTS;
  const before = curve.order ? Array.from(unpack(curve.order), (index) => points[index]) : points;
  const traces = tracesOf(before, "", few);
  if (curve.order) {
    traces.push(...tracesOf(points.filter(({ line }) => line.fate === "kept"), "2", few));
    layout.xaxis.domain = [0, 0.47];
    layout.xaxis2 = { ...layout.xaxis, domain: [0.53, 1], anchor: "y2", matches: "x" };
    layout.yaxis2 = { ...yaxis, anchor: "x2", matches: "y" };
    for (const [text, x] of [["Before", 0], ["After", 0.53]]) {
      const corner = { xref: "paper", yref: "paper", xanchor: "left", yanchor: "bottom", y: 1 };
      layout.annotations.push({ ...corner, x, text, showarrow: false, font: { size: 12.5 } });
    }
  }
  return Plotly.newPlot(node, traces, layout, { displayModeBar: false, responsive: true });
}
