// Tables whose rows wrap, with a label on each figure, when their columns do not fit.

const tableWatcher = new ResizeObserver((entries) => {
  // A change of height inside the callback would be reported as a loop.
  requestAnimationFrame(() => entries.forEach(({ target }) => fitTable(target)));
});

function fitTable(holder) {
  holder.classList.remove("wrapped");
  holder.classList.toggle("wrapped", holder.scrollWidth > holder.clientWidth);
}

/**
 * A column has a `heading`, a `cell` for an item, and perhaps a `className`. One that is empty for
 * all items is left out. `head` gives what stands at the top of a column.
 */
function fillTable(holder, allColumns, items, { batch, first, head = (column) => column.heading }) {
  const columns = allColumns.filter(({ cell }) => items.some((item) => cell(item) !== ""));
  const row = (item) => {
    const cells = columns.map(({ heading, className, cell }) => {
      const node = element("td", className, ...[cell(item)].flat().filter((part) => part !== ""));
      node.dataset.label = heading;
      return node;
    });
    return element("tr", "", ...cells);
  };
  const headings = columns.map((column) => element("th", column.className, head(column)));
  const list = element("tbody", "");
  const frame = element("table", "", element("thead", "", element("tr", "", ...headings)), list);
  fill(holder, items, row, { batch, first, list, frame, onMore: () => fitTable(holder) });
  fitTable(holder);
  tableWatcher.observe(holder);
}
