// The page's data. report/viewer.py describes it, and viewer_parts.py packs the parts that arrive after this script.
const data = JSON.parse(document.getElementById("data").textContent);
const NO_BYTE = 255, DRY_SEASON_BYTE = 254, NO_NUMBER = -32768;

const awaited = new Map();
function slot(number) {
  if (!awaited.has(number)) {
    const made = {};
    made.text = new Promise((resolve) => (made.fill = resolve));
    awaited.set(number, made);
  }
  return awaited.get(number);
}

function arrive(number, text) {
  slot(number).fill(text);
}

function unpacked(number, read) {
  return (slot(number).content ??= slot(number).text.then((text) => {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")))[read]();
  }));
}
const buffer = (number) => unpacked(number, "arrayBuffer");
const json = (number) => unpacked(number, "json");

// A function from a month and the position of a column to a value, or null.
async function table({ part, first, columns, decimals }) {
  const numbers = new Int16Array(await buffer(part));
  const steps = new Map(data.months.slice(first).map((month, step) => [month, step]));
  return (month, column) => {
    const number = steps.has(month) ? numbers[steps.get(month) * columns + column] : NO_NUMBER;
    return number === NO_NUMBER ? null : number / 10 ** decimals;
  };
}

// A function from a month and a zone's number to its figures by name.
async function zoneTable(packed, names) {
  const valueAt = await table(packed);
  return (month, zone) => Object.fromEntries(names.map((name, at) => [name, valueAt(month, zone * names.length + at)]));
}
const droughtTable = (scale) => zoneTable(scale.zones, ["mean", "mild", "moderate", "severe", "extreme", "dry"]);
const rainTable = (scale) => (scale.rain ? zoneTable(scale.rain.zones, ["rain", "normal", "percent"]) : () => ({}));

// The same for stations. Their table has all the values, and then all the classes.
async function stationTable(scale) {
  const valueAt = await table(scale.stations), count = scale.stations.columns / 2;
  return (month, station) => ({ value: valueAt(month, station), level: valueAt(month, count + station) });
}
