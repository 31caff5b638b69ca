"use strict";
// Numbers and users' text as the page spells them. Text enters the page only through `element`.

/** Control and direction characters are shown as escapes, as in the terminal. */
function printable(text) {
  const named = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0).toString(16);
    const escape = code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
    return named[character] ?? escape;
  });
}

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children.map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

/** A name that wraps after a slash or an underscore, rather than in a word. */
const wrappable = (name) => name.split(/(?<=[/_])/).flatMap((part) => [part, element("wbr", "")]);

const grouped = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value) => (value === null ? "" : String(Number(value.toPrecision(4))));
const total = (items, measure) => items.reduce((sum, item) => sum + measure(item), 0);

function byteSize(size) {
  if (size < 1000) return counted(size, "byte");
  const units = ["kB", "MB", "GB", "TB"];
  let unit = 0;
  for (size /= 1000; size >= 999.95 && unit < units.length - 1; unit++) size /= 1000;
  return `${size.toFixed(1)} ${units[unit]}`;
}

function stepRange(first, last) {
  if (first === null) return "";
  return first === last ? grouped(first) : `${grouped(first)} – ${grouped(last)}`;
}

function moment(seconds) {
  const date = new Date(seconds * 1000);
  if (seconds === null || Number.isNaN(date.getTime())) return "";
  return date.toISOString().replace("T", " ").slice(0, -5);
}

function place({ file, offset, line }) {
  if (!file) return "";
  const name = file.split("/").pop();
  if (line) return `${name}, line ${grouped(line)}`;
  return offset === null ? name : `${name}, byte ${grouped(offset)}`;
}
