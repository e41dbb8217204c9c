// The chosen place's history: a chart of its index, and its worst droughts.
const CHART = { left: 26, bottom: 20, limit: 3.2, leastTickPixels: 48 };

// The outlook is of no past month, so to choose one is to ask for its classes.
function goToMonth(month) {
  choose({ month, layer: view.layer === "outlook" ? "class" : view.layer });
  showMap();
}

async function historyOf(shown) {
  const { ofScale, station, zone } = shown, isStation = station >= 0;
  const figuresIn = await (isStation ? stationTable(ofScale) : droughtTable(ofScale));
  const months = data.months.slice(ofScale[isStation ? "stations" : "zones"].first);
  const lines = months.map((month) => figuresIn(month, isStation ? station : zone));
  return { months, lines, values: lines.map((line) => (isStation ? line.value : line.mean)) };
}

function chartMarks(shown, months, values) {
  const { width, height } = element("chart").getBoundingClientRect(), floor = height - CHART.bottom;
  const step = (width - CHART.left) / months.length, x = (at) => CHART.left + at * step;
  const y = (value) => (floor / 2) * (1 - clamped(value / CHART.limit, -1, 1));
  const bars = (isDrawn, top, bottom, attributes) => {
    const outlines = months.map((month, at) => (isDrawn(month, at) ? `M${x(at)} ${top(at)}h${step}V${bottom}h${-step}z` : ""));
    return drawn("path", { d: outlines.join(""), ...attributes });
  };
  const everyYears = [1, 2, 5, 10, 20, 50].find((years) => years * 12 * step >= CHART.leastTickPixels);
  const hasTick = (month, at) => (months.length < 12 ? at === 0 : month.endsWith("-01") && month.slice(0, 4) % everyYears === 0);
  const pointer = (month, dashes) => {
    const at = months.indexOf(month);
    return drawn("path", { d: at < 0 ? "" : `M${x(at + 0.5)} 0V${floor}`, stroke: "#005a8f", "stroke-width": 2, "stroke-dasharray": dashes });
  };
  const trained = new Set(data.trained);
  return [
    bars((month) => trained.has(month), () => 0, floor, { fill: "#eee" }),
    ...[-2, -1, 0, 1, 2].flatMap((value) => [
      drawn("path", { d: `M${CHART.left} ${y(value)}H${width}`, stroke: value ? "#ddd" : "#777" }),
      drawn("text", { x: CHART.left - 4, y: y(value) + 4, "text-anchor": "end" }, value),
    ]),
    bars((_, at) => values[at] !== null && values[at] < 0, (at) => y(values[at]), y(0), { fill: "#cc4c02", class: "dry" }),
    bars((_, at) => values[at] > 0, (at) => y(values[at]), y(0), { fill: "#35978f", class: "wet" }),
    ...months.flatMap((month, at) => (!hasTick(month, at) ? [] : [
      drawn("path", { d: `M${x(at)} ${floor}v5`, stroke: "#777" }),
      drawn("text", { x: Math.min(x(at), width - 16), y: height - 3, "text-anchor": "middle" }, month.slice(0, 4)),
    ])),
    pointer(shown.month, "none"),
    pointer(shown.compare, "4 3"),
  ];
}

async function drawHistory(shown, isCurrent) {
  const { months, lines, values } = await historyOf(shown), chart = element("chart");
  if (!isCurrent()) return;
  const isStation = shown.station >= 0, isEmpty = values.every((value) => value === null);
  element("chart-heading").textContent = say(isStation ? "station_history" : "zone_history", shown.place);
  chart.toggleAttribute("hidden", isEmpty);
  chart.replaceChildren(...(isEmpty ? [] : chartMarks(shown, months, values)));
  const isTrained = months.some((month) => data.trained.includes(month));
  element("chart-note").textContent = isEmpty ? say("no_history") : joined([say("about_chart"), isTrained && say("about_trained")]);
  chart.onclick = ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect(), share = (clientX - left - CHART.left) / (width - CHART.left);
    goToMonth(months[clamped(Math.floor(share * months.length), 0, months.length - 1)]);
  };
  element("download-history").hidden = isEmpty;
  const columns = isStation ? [{ heading: say("column_index"), key: "value" }] : droughtColumns(shown);
  const rows = months.map((month, at) => [month, shown.place.id, ...columns.map(({ key }) => lines[at][key])]);
  const headings = [say("month"), say(isStation ? "column_station" : "column_zone"), ...columns.map(fileHeading)];
  offerDownload("download-history", `${say("column_index")} ${shown.place.name}`, [headings, ...rows]);
}

async function drawDroughts(shown, isCurrent) {
  const droughts = (await json(shown.ofScale.events))[shown.zone];
  if (!isCurrent()) return;
  const items = droughts.map(([month, text]) => made("li", {}, made("button", { onclick: () => goToMonth(month) }, text)));
  element("droughts").querySelector("ol").replaceChildren(...items);
  element("droughts").querySelector("p").textContent = say(items.length ? "about_droughts" : "no_droughts", shown.zones[shown.zone]);
}
