// Texts, numbers and elements. A text is always set as text, and never as markup.
const element = (id) => document.getElementById(id);

function made(tag, properties = {}, ...children) {
  const own = Object.assign(document.createElement(tag), properties);
  own.append(...children);
  return own;
}

function drawn(tag, attributes, text = "") {
  const own = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) own.setAttribute(name, value);
  own.textContent = text;
  return own;
}

const words = () => data.scales[view.scale].words;
const say = (key, values = {}) => words()[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
const joined = (sentences) => sentences.filter(Boolean).join(words().sentence_gap);
const dateOf = (month) => data.dates[data.months.indexOf(month)];

function numberText(value, decimals = 0, signDisplay = "negative") {
  if (value == null) return "–";
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay };
  const marks = { ",": words().thousands_mark, ".": words().decimal_mark };
  return value.toLocaleString("en", digits).replace(/[,.]/g, (mark) => marks[mark]);
}
const percentText = (value, decimals = 0) => (value == null ? "–" : say("percent", { number: numberText(value, decimals) }));

function offerDownload(button, name, rows) {
  element(button).onclick = () => download(name, rows);
}

function download(name, rows) {
  // A spreadsheet would run a text that begins like a formula.
  const quoted = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const lines = rows.map((row) => row.map((cell) => (typeof cell === "string" ? quoted(cell) : cell)).join(","));
  const file = new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" });
  const plainName = name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").replace(/-$/, "");
  made("a", { href: URL.createObjectURL(file), download: `${plainName}.csv` }).click();
}
