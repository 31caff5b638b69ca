"use strict";
// Numbers and users' text as the page spells them.

/** Control and direction characters are shown as escapes, as in the terminal. */
function printable(text) {
  const named = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0).toString(16);
    const escape = code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
    return named[character] ?? escape;
  });
}

const grouped = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value) => (value === null ? "" : String(Number(value.toPrecision(4))));
const ifAny = (count, spell = grouped) => (count ? spell(count) : "");
const capitalised = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}`;
const sentence = (text) => `${capitalised(text)}.`;
const baseName = (name) => name.split("/").pop();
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

const steps = (first, last) => `step${first === last ? "" : "s"} ${stepRange(first, last)}`;

function duration(seconds) {
  if (seconds === null) return "";
  const [unit, length] = seconds >= 3600 ? ["h", 3600] : seconds >= 120 ? ["min", 60] : ["s", 1];
  const number = seconds / length;
  return `${grouped(Number(number.toFixed(number >= 99.95 ? 0 : 1)))} ${unit}`;
}

/** Only a whole share is spelled 100%. */
function percent(share) {
  return share === null ? "" : `${Math.round(100 * (share < 1 ? Math.min(share, 0.99) : 1))}%`;
}

function moment(seconds) {
  const date = new Date(seconds * 1000);
  if (seconds === null || Number.isNaN(date.getTime())) return "";
  return date.toISOString().replace("T", " ").slice(0, -5);
}

function place({ file, offset, line }) {
  if (!file) return "";
  const name = baseName(file);
  if (line) return `${name}, line ${grouped(line)}`;
  return offset === null ? name : `${name}, byte ${grouped(offset)}`;
}

/** Whether a name holds what was typed in a filter. */
const matcher = (typed) => (name) => printable(name).toLowerCase().includes(typed.trim().toLowerCase());
const noMatch = (noun, typed) => `No ${noun} matches “${typed.trim()}”.`;
