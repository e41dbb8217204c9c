// Connects the page's controls to two Plotly charts. viewer_data.py describes the data.
const data = JSON.parse(document.getElementById("data").textContent);
const NO_BYTE = 255, DRY_SEASON_BYTE = 254, NO_NUMBER = -32768;
const SHARES = ["mild or worse", "moderate or worse", "severe or worse", "extreme", "dry season"];
const ZONE_COLUMNS = 1 + SHARES.length;
const RAIN_COLUMNS = ["rain (mm)", "normal (mm)", "percent of normal"];
const LISTED_ROWS = 200;
const OPTIONS = { responsive: true, displaylogo: false, displayModeBar: false };
const evenly = (colours) => colours.map((colour, at) => [at / (colours.length - 1), colour]);
const stepped = (colours) =>
  colours.flatMap((colour, at) => [[at / colours.length, colour], [(at + 1) / colours.length, colour]]);
const CHANCE = { value: (byte) => byte, range: [0, 100], colours: evenly(data.colours), hover: "%{z}%", suffix: "%" };
const DRY_TO_WET = evenly(["#543005", "#bf812d", "#f0efe8", "#35978f", "#003c30"]);
const RAIN = { value: (number) => number, isRain: true };
const LAYERS = {
  class: { name: "Drought class", value: (byte) => byte, range: [-0.5, 4.5], colours: stepped(data.colours), hover: "%{text}" },
  index: {
    name: data.index,
    value: (byte) => (byte - 100) / 10,
    range: [-2.5, 2.5],
    colours: DRY_TO_WET,
    hover: "%{z}",
  },
  severe: { name: "Chance of severe drought", ...CHANCE },
  // Rain has no upper end, so each picture sets its own.
  rain_mm: { name: "Rain", ...RAIN, colours: evenly(["#ffffd9", "#c7e9b4", "#41b6c4", "#225ea8", "#081d58"]), hover: "%{z} mm", suffix: " mm" },
  percent_of_normal: { name: "Percent of normal rain", ...RAIN, range: [0, 200], colours: DRY_TO_WET, hover: "%{z}%", suffix: "%" },
  outlook: { name: "Outlook", ...CHANCE },
};

const element = (id) => document.getElementById(id);
const scale = () => data.scales[element("scale").value];
const quantity = () => `${data.index}-${element("scale").value}`;
const month = () => element("month").value;
// Plotly reads tags in its texts, so names are escaped. Everywhere else they are set as text.
const escaped = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function monthAfter(first, count) {
  const date = new Date(`${first}-01T00:00Z`);
  date.setUTCMonth(date.getUTCMonth() + count);
  return date.toISOString().slice(0, 7);
}

const buffers = new Map();
function unpacked(text) {
  if (!buffers.has(text)) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    buffers.set(text, new Response(stream).arrayBuffer());
  }
  return buffers.get(text);
}

// A function from the positions of a month and a column to a value, or null.
async function table(packed, columns) {
  const numbers = new Int16Array(await unpacked(packed.values));
  return (step, column) => {
    const number = numbers[(step - packed.first) * columns + column];
    return step < packed.first || number === NO_NUMBER ? null : number / 10 ** packed.decimals;
  };
}
const zoneTable = () => table(scale().zones, data.zones.length * ZONE_COLUMNS);
// The stations' values, and then their classes.
const stationTable = () => table(scale().stations, 2 * data.stations.names.length);

function fill(id, options) {
  const select = element(id), chosen = select.value;
  select.replaceChildren();
  for (const [value, text] of options) select.add(new Option(text, value));
  if (options.some(([value]) => String(value) === chosen)) select.value = chosen;
}

function offerLayers() {
  const { outlook, rain } = scale();
  const has = { class: true, index: true, severe: data.hasChances, rain_mm: rain, percent_of_normal: rain, outlook };
  fill("layer", Object.keys(LAYERS).filter((name) => has[name]).map((name) => [name, LAYERS[name].name]));
  fill("lead", (scale().outlook?.leads ?? []).map((lead, at) => [at, monthAfter(data.latest, lead)]));
  const isOutlook = element("layer").value === "outlook";
  element("lead-choice").hidden = !isOutlook;
  element("month").disabled = element("slider").disabled = isOutlook;
  if (isOutlook) element("month").value = data.latest;
  element("slider").value = data.months.indexOf(month());
}

// The layer's cells, and those that are in their dry season. `isDry` tells that of a place.
async function picture(name) {
  const layer = LAYERS[name], { maps } = layer.isRain ? scale().rain : scale();
  const part = name === "outlook" ? scale().outlook : maps.find((each) => each.months.includes(month()));
  if (!part) return null;
  const step = name === "outlook" ? Number(element("lead").value) : part.months.indexOf(month());
  const size = part.width * part.height, [Codes, missing, dry] = layer.isRain ? [Int16Array, NO_NUMBER] : [Uint8Array, NO_BYTE, DRY_SEASON_BYTE];
  const codes = new Codes(await unpacked(part.layers[name])).subarray(step * size, (step + 1) * size);
  if (codes.every((code) => code === missing)) return null;
  const [zmin, zmax] = layer.range ?? [0, codes.reduce((most, code) => Math.max(most, code), 1)];
  const [west, south, east, north] = part.bounds;
  const dx = (east - west) / part.width, dy = (south - north) / part.height;
  const rows = (value) =>
    Array.from({ length: part.height }, (_, row) => Array.from(codes.subarray(row * part.width, (row + 1) * part.width), value));
  const placed = { type: "heatmap", x0: west + dx / 2, dx, y0: north + dy / 2, dy, hoverongaps: false };
  const z = rows((code) => (code === missing || code === dry ? null : layer.value(code)));
  const values = {
    ...placed, z,
    text: name === "class" ? z.map((row) => row.map((code) => data.classes[code])) : undefined,
    zmin, zmax, colorscale: layer.colours, showscale: name !== "class",
    colorbar: { orientation: "h", y: 0, yanchor: "top", thickness: 12, len: 0.7, ticksuffix: layer.suffix },
    hovertemplate: `${layer.hover}<extra></extra>`,
  };
  const drySeason = codes.includes(dry) && {
    ...placed, z: rows((code) => (code === dry ? 1 : null)),
    colorscale: stepped([data.drySeasonColour]), showscale: false, hovertemplate: "dry season<extra></extra>",
  };
  const isDry = (x, y) => !layer.isRain && codes[Math.floor((y - north) / dy) * part.width + Math.floor((x - west) / dx)] === dry;
  return { values, drySeason, isDry };
}

async function stationDots(name, cells) {
  const valueAt = await stationTable(), step = data.months.indexOf(month()), { names, x, y } = data.stations;
  const dots = names.map((station, at) => {
    const value = valueAt(step, at), isDry = name !== "outlook" && cells?.isDry(x[at], y[at]);
    const colour = isDry ? data.drySeasonColour : data.colours[valueAt(step, names.length + at)] ?? "white";
    // The stations' values are of the index, and would pass for rain on a map of that.
    const reading = LAYERS[name].isRain ? "" : `: ${isDry ? "dry season" : value ?? "no report"}`;
    return { text: escaped(station) + reading, colour: name === "class" ? colour : "white" };
  });
  return {
    type: "scatter", mode: "markers", name: "stations", x, y, text: dots.map((dot) => dot.text), hoverinfo: "text",
    marker: { size: dots.length > 300 ? 5 : 9, color: dots.map((dot) => dot.colour), line: { color: "black", width: 1 } },
  };
}

async function drawMap() {
  const name = element("layer").value, [west, south, east, north] = data.bounds;
  const cells = await picture(name);
  const outlines = { type: "scatter", mode: "lines", ...data.outlines, line: { color: "#333", width: 1 }, hoverinfo: "skip" };
  const axis = { visible: false, constrain: "domain" };
  await Plotly.react("map", [cells?.values, cells?.drySeason, outlines, await stationDots(name, cells)].filter(Boolean), {
    xaxis: { ...axis, range: [west, east] },
    yaxis: { ...axis, range: [south, north], scaleanchor: "x", scaleratio: data.stretch },
    margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, hovermode: "closest", hoverdistance: 8, uirevision: 1,
    // On a phone, a swipe must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  }, OPTIONS);

  const isOutlook = name === "outlook";
  const shown = isOutlook ? `Chance of moderate drought or worse in ${element("lead").selectedOptions[0].text}` : `${LAYERS[name].name} in ${month()}`;
  element("heading").textContent = `${shown}, ${element("scale").value}-month scale`;
  element("note").textContent = [
    !cells && (LAYERS[name].isRain ? "This month has no map of rain." : "This month has no map."),
    cells && LAYERS[name].isRain && `The rain is from gridded data${scale().rain.isCorrected ? ", corrected by the gauges" : " alone"}.`,
    cells && name === "percent_of_normal" && "A few millimetres are added to both the rain and the normal, so that a dry season stays near 100%.",
    cells?.drySeason && "Grey-violet marks the dry season. So little rain is normal then that there is no drought class.",
    isOutlook && `From ${data.latest}. ${scale().outlook.notes[element("lead").value]}`,
    data.trained.includes(month()) && "The model was trained on this month.",
  ].filter(Boolean).join(" ");
  element("key").hidden = name !== "class";
}

// Months of the history were never issued, so they have no stage.
function drawStage() {
  const stage = data.stages[month()], line = element("stage");
  line.hidden = !stage;
  line.className = stage?.name === "final" ? "aside" : "notice";
  line.textContent = [stage?.notice, data.earlyRecords[element("scale").value]].filter(Boolean).join(" ");
}

async function drawHistory() {
  const [kind, number] = element("place").value.split(":"), isZone = kind === "zone";
  const valueAt = await (isZone ? zoneTable() : stationTable());
  const first = scale()[isZone ? "zones" : "stations"].first, months = data.months.slice(first);
  const values = months.map((_, at) => valueAt(first + at, Number(number) * (isZone ? ZONE_COLUMNS : 1)));
  const upright = { xref: "x", yref: "paper", y0: 0, y1: 1 };
  const shapes = [{ ...upright, type: "line", x0: month(), x1: month(), line: { color: "#0072b2", width: 1.5 } }];
  // The shade ends where the first run of such months does.
  const untrained = months.findIndex((each) => !data.trained.includes(each));
  const lastTrained = untrained < 0 ? months.at(-1) : months[untrained - 1];
  if (lastTrained) {
    const label = { text: "trained on", textposition: "top left", font: { size: 11, color: "#666" } };
    shapes.push({ ...upright, type: "rect", x0: months[0], x1: lastTrained, fillcolor: "#eee", layer: "below", line: { width: 0 }, label });
  }
  element("place-name").textContent = (isZone ? data.zones : data.stations.names)[number];
  await Plotly.react("chart", [{
    type: "bar", x: months, y: values, xperiod: "M1", xperiodalignment: "start",
    marker: { color: values.map((value) => (value < 0 ? "#cc4c02" : "#35978f")), line: { width: 0 } },
    hovertemplate: "%{x|%Y-%m}: %{y}<extra></extra>",
  }], {
    xaxis: { type: "date", fixedrange: true },
    yaxis: { title: { text: isZone ? `Mean ${quantity()}` : `Observed ${quantity()}` }, range: [-3.2, 3.2], fixedrange: true },
    margin: { l: 45, r: 5, t: 5, b: 25 }, bargap: 0, shapes,
  }, OPTIONS);
}

let shownTable = [];
async function drawTable() {
  const valueAt = await zoneTable(), step = data.months.indexOf(month());
  const header = ["zone", `mean ${quantity()}`, ...SHARES.slice(0, scale().hasDrySeason ? undefined : -1).map((share) => `${share} (%)`)];
  const lines = data.zones.map((name, zone) => ({
    zone,
    cells: [name, ...header.slice(1).map((_, at) => valueAt(step, zone * ZONE_COLUMNS + at)?.toFixed(at ? 1 : 2) ?? "")],
  }));
  const { rain } = scale();
  if (rain) {
    const rainAt = await table(rain.zones, data.zones.length * RAIN_COLUMNS.length);
    header.push(...RAIN_COLUMNS);
    for (const { zone, cells } of lines) cells.push(...RAIN_COLUMNS.map((_, at) => rainAt(step, zone * RAIN_COLUMNS.length + at) ?? ""));
  }
  const [whole, ...zones] = lines;
  // A zone that hardly reaches into the region is never among the worst.
  const badness = (line) => (data.grazing.includes(line.zone) ? -1 : line.cells[3]);
  const ordered = [whole, ...zones.sort((one, other) => badness(other) - badness(one))];
  shownTable = [["month", ...header], ...ordered.map((line) => [month(), ...line.cells])];

  const row = (cells, tag) => {
    const made = document.createElement("tr");
    for (const text of cells) made.append(Object.assign(document.createElement(tag), { textContent: text }));
    return made;
  };
  element("table").tHead.replaceChildren(row(header, "th"));
  element("table").tBodies[0].replaceChildren(...ordered.slice(0, LISTED_ROWS).map((line) =>
    Object.assign(row(line.cells, "td"), { onclick: () => choose(`zone:${line.zone}`) })));
  element("table-heading").textContent = `Zones in ${month()}`;
  element("table-note").textContent = [
    step < scale().zones.first && `To keep this page small, its tables begin in ${data.months[scale().zones.first]}.`,
    rain && step < rain.zones.first && `To keep this page small, its figures of rain begin in ${data.months[rain.zones.first]}.`,
    rain && element("scale").value !== "1" && `The rain is that of the last ${element("scale").value} months.`,
    ordered.length > LISTED_ROWS && `The first ${LISTED_ROWS} rows are shown. The download has all.`,
  ].filter(Boolean).join(" ");
}

function download() {
  // A spreadsheet would run a name that begins like a formula.
  const cell = (text, at) => (at === 1 ? `"${text.replace(/^(?=[=+\-@])/, "'").replaceAll('"', '""')}"` : text);
  const text = shownTable.map((line) => line.map(cell).join(",")).join("\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text, "\n"], { type: "text/csv" }));
  link.download = `${quantity()}-${month()}.csv`.toLowerCase();
  link.click();
}

async function zoneAt(x, y) {
  const { width, height, bounds: [west, south, east, north], values } = data.zoneCells;
  const column = Math.floor(((x - west) / (east - west)) * width), row = Math.floor(((north - y) / (north - south)) * height);
  return new Int16Array(await unpacked(values))[row * width + column] ?? 0;
}

async function chooseClicked({ points: [point], event }) {
  if (point.data.name === "stations") return choose(`station:${point.pointIndex}`);
  // The click's own place, since the cell's centre may lie in the next zone.
  const frame = element("map").querySelector(".nsewdrag").getBoundingClientRect();
  const pointer = event.changedTouches?.[0] ?? event, [x, y] = [point.xaxis.range, point.yaxis.range];
  const across = (pointer.clientX - frame.left) / frame.width, up = (frame.bottom - pointer.clientY) / frame.height;
  choose(`zone:${await zoneAt(x[0] + across * (x[1] - x[0]), y[0] + up * (y[1] - y[0]))}`);
}

function choose(place) {
  element("place").value = place;
  redraw();
}

// One drawing at a time. Changes that come meanwhile, as from a dragged slider, are drawn once at its end.
let isDrawing = false, isOutdated = false;
async function redraw() {
  isOutdated = true;
  if (isDrawing) return;
  isDrawing = true;
  document.body.ariaBusy = "true";
  try {
    while (isOutdated) {
      isOutdated = false;
      offerLayers();
      drawStage();
      await drawMap();
      await drawHistory();
      await drawTable();
    }
  } finally {
    isDrawing = false;
    document.body.ariaBusy = "false";
  }
}

async function start() {
  fill("month", [...data.months].reverse().map((each) => [each, each]));
  fill("scale", Object.keys(data.scales).map((months) => [months, months === "1" ? "1 month" : `${months} months`]));
  fill("place", [
    ...data.zones.map((name, at) => [`zone:${at}`, name]),
    ...data.stations.names.map((name, at) => [`station:${at}`, `Station: ${name}`]),
  ]);
  element("month").value = data.latest;
  element("scale").value = data.mainScale;
  element("slider").max = data.months.length - 1;
  data.classes.forEach((name, at) => {
    const entry = document.createElement("span"), patch = document.createElement("i");
    patch.style.background = data.colours[at];
    entry.append(patch, name);
    element("key").append(entry);
  });
  for (const id of ["month", "scale", "layer", "lead", "place"]) element(id).onchange = redraw;
  element("slider").oninput = () => {
    element("month").value = data.months[element("slider").value];
    redraw();
  };
  element("download").onclick = download;
  await redraw();
  element("map").on("plotly_click", chooseClicked);
}

start();
