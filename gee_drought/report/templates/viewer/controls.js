// The lists, the slider and the search, and the start of the page.
const MOST_MATCHES = 50;

function fill(id, options) {
  element(id).replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  element(id).onchange = () => choose({ [id]: element(id).value });
}

function drawControls() {
  // A layer's name may hold the scale. The options stay, so that an open list is not disturbed.
  for (const option of element("layer").options) option.text = say(`layer_${option.value}`);
  for (const id of ["layer", "scale", "month", "compare", "lead"]) element(id).value = view[id];
  Object.assign(element("slider"), { value: data.months.indexOf(view.month), ariaValueText: dateOf(view.month) });
  for (const control of document.querySelectorAll(".past")) control.hidden = view.layer === "outlook";
  for (const control of document.querySelectorAll(".future")) control.hidden = view.layer !== "outlook";
}

// For a place that is chosen away from the map.
function goTo({ zones, stations }, place) {
  moveLens(lens.zoom, ...place.centre);
  view = { ...view, zoom: String(lens) };
  stations.includes(place) ? chooseStation(place) : chooseZone(place, zones.indexOf(place));
  element("heading").scrollIntoView({ block: "nearest" });
}

async function drawMatches() {
  const shown = await shownNow(), plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const typed = plain(element("search").value).split(/\s+/).filter(Boolean);
  const stationText = (station) => say("found_station", { name: station.name, zone: shown.zones[station.zone].name });
  const places = [...shown.zones.map((zone) => [zone, zone.name]), ...shown.stations.map((station) => [station, stationText(station)])];
  const found = places.filter(([, text]) => typed.every((word) => plain(text).includes(word))).slice(0, MOST_MATCHES);
  const pick = (place) => {
    element("search").value = "";
    element("matches").hidden = true;
    goTo(shown, place);
  };
  const items = found.map(([place, text]) => made("li", {}, made("button", { dir: "auto", onclick: () => pick(place) }, text)));
  element("matches").replaceChildren(...(items.length ? items : [made("li", {}, say("no_match"))]));
  element("matches").hidden = false;
}

// Each section is drawn as soon as its own data has come, unless another view has been chosen meanwhile.
let drawings = 0;
async function redraw() {
  const own = ++drawings, isCurrent = () => own === drawings;
  document.body.ariaBusy = "true";
  drawControls();
  for (const frame of frames) frame.read("");
  const shown = await shownNow();
  if (!isCurrent()) return;
  const sections = [drawStage, drawMaps, drawStory, drawSeasons, drawHistory, drawDroughts, drawTable];
  await Promise.all(sections.map((draw) => draw(shown, isCurrent)));
  if (isCurrent()) document.body.ariaBusy = "false";
}

function followAddress() {
  readAddress();
  moveLens(...`${view.zoom}__`.split("_").map(Number));
  redraw();
}

function start() {
  const months = data.months.map((month, at) => [month, data.dates[at]]).reverse();
  fill("layer", offeredLayers().map((name) => [name, name]));
  fill("scale", Object.entries(data.scales).map(([scale, { words }]) => [scale, words.scale_months]));
  fill("month", months);
  fill("compare", [["", say("no_comparison")], ...months]);
  fill("lead", LEADS.map((lead) => [lead, data.leads[lead].date]));
  Object.assign(element("slider"), {
    max: data.months.length - 1,
    // A drag is one step of the browser's history.
    oninput() {
      view = { ...view, month: data.months[this.value] };
      redraw();
    },
    onchange: () => choose({}),
  });
  Object.assign(element("search"), {
    oninput: drawMatches,
    onfocus: drawMatches,
    onkeydown: ({ key }) => key === "Enter" && element("matches").querySelector("button")?.click(),
  });
  // On a click and not on losing the focus, which would move the page under a finger that is still down.
  addEventListener("click", ({ target }) => target.closest("#matches, label:has(#search)") || (element("matches").hidden = true));
  addEventListener("keydown", ({ key }) => key === "Escape" && (element("matches").hidden = true));
  element("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
  element("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
  element("all-rows").onclick = () => {
    showsAllRows = true;
    redraw();
  };
  frames.forEach(listenTo);
  addEventListener("popstate", followAddress);
  // A phone's height changes as it scrolls.
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && redraw());
  followAddress();
}

start();
