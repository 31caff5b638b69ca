// Small pieces of the page. Text enters it only through `element` and `put`, and so stays text.

const byId = (id) => document.getElementById(id);

function put(node, ...children) {
  node.replaceChildren(...children.map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  return put(node, ...children);
}

function button(className, label, onclick) {
  return Object.assign(element("button", className, label), { onclick });
}

/** A name that wraps after a slash or an underscore, rather than in a word. */
const wrappable = (name) => name.split(/(?<=[/_])/).flatMap((part) => [part, element("wbr", "")]);

/** Each tile is a class, a label and a figure. One with no figure is left out. */
function fillTiles(list, tiles) {
  const tile = ([className, label, figure]) =>
    element("div", className, element("dt", "", label), element("dd", "", figure));
  return put(list, ...tiles.filter(([, , figure]) => figure).map(tile));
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

/**
 * Fills `holder` with the first items, and a button for a `batch` more.
 * They go in `list`, which lies in `frame`. `onMore` is told how many are then shown.
 */
function fill(holder, items, render, { batch, first = batch, list = holder, frame = list, onMore }) {
  let shown = 0;
  const add = (count) => {
    const nodes = items.slice(shown, shown + count).map(render);
    shown += count;
    more.textContent = `Show more (${grouped(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
    if (list === holder) more.before(...nodes);
    else list.append(...nodes);
    return nodes[0];
  };
  const more = button("more", "", () => {
    // The keyboard goes on from the first new item, and not from the end of the list.
    const next = add(batch);
    const stop = next.matches("a") ? next : (next.querySelector("a") ?? next);
    if (stop.tabIndex < 0) stop.tabIndex = -1;
    stop.focus({ preventScroll: true });
    onMore?.(shown);
  });
  put(holder, ...(list === holder ? [] : [frame]), more);
  add(items.length === first + 1 ? items.length : first); // the button would take as much room
}

/** Makes the `selector`s in `group` one stop for Tab, with the arrow keys to move among them. */
function oneTabStop(group, selector, current) {
  const members = () => [...group.querySelectorAll(selector)];
  const choose = (chosen) => members().forEach((node) => (node.tabIndex = node === chosen ? 0 : -1));
  choose(current ?? members()[0]);
  group.onkeydown = (event) => {
    const all = members();
    const at = all.indexOf(event.target);
    const moves = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1 };
    const next = all[{ ...moves, Home: 0, End: all.length - 1 }[event.key]];
    if (at < 0 || !next || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(next);
    next.focus();
  };
}
