// The cuts and damage that are marked on a chart.

const MAX_MARKED_CUTS = 40;
const LABEL_WIDTH = 70; // pixels, for the longest: "cut 10, 11"

/** `range` holds the steps in view, which are `pixels` wide. */
function marksOf(curve, range, pixels) {
  const upright = { xref: "x", yref: "y domain", y0: 0, y1: 1, layer: "below" };
  const bands = curve.damage.map(({ from, to }) => ({
    ...upright,
    name: "damage",
    type: "rect",
    x0: from,
    x1: to,
    opacity: 0.35,
    fillcolor: colour("damage"),
    line: { color: colour("damage"), width: 4 },
  }));
  const cuts = curve.lines
    .filter(({ cut, first }) => cut !== null && range[0] <= first && first <= range[1])
    .slice(0, MAX_MARKED_CUTS)
    .sort((a, b) => a.first - b.first);
  const line = { color: colour("ink"), width: 1, dash: "dot" };
  const dotted = [...new Set(cuts.map(({ first }) => first))].map((step) => ({
    ...upright,
    name: "cut",
    type: "line",
    x0: step,
    x1: step,
    line,
  }));
  return { shapes: [...bands, ...dotted], annotations: cutLabels(cuts, range, pixels) };
}

/** Cuts that lie too close for a label each share one. */
function cutLabels(cuts, [low, high], pixels) {
  const width = ((high - low) * LABEL_WIDTH) / pixels;
  const labels = [];
  for (const { cut, first } of cuts) {
    const x = Math.min(first, high - width / 2);
    if (!labels.length || x - labels.at(-1).x >= width) labels.push({ x, numbers: [] });
    labels.at(-1).numbers.push(cut + 1);
  }
  return labels.map(({ x, numbers }) => ({
    x,
    xref: "x",
    y: 1,
    yref: "y domain",
    yanchor: "top",
    xanchor: "left",
    showarrow: false,
    text: numbers.length > 2 ? `${numbers.length} cuts` : `cut ${numbers.sort((a, b) => a - b).join(", ")}`,
    font: { color: colour("ink") },
  }));
}
