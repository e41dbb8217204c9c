// The lists, the slider and the search, and the start of the page.
const MOST_MATCHES = 50, LEAST_ZONE_PIXELS = 70;

function fill(id, options) {
  element(id).replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  element(id).onchange = () => choose({ [id]: element(id).value });
}

function drawControls() {
  // A layer's name may hold the scale. The options stay, so that an open list is not disturbed.
  for (const option of element("layer").options) option.text = say(`layer_${option.value}`);
  for (const id of ["layer", "scale", "month", "compare", "ahead"]) element(id).value = view[id];
  Object.assign(element("slider"), { value: data.months.indexOf(view.month), ariaValueText: dateOf(view.month) });
  for (const control of document.querySelectorAll(".past")) control.hidden = view.layer === "outlook";
  for (const control of document.querySelectorAll(".future")) control.hidden = view.layer !== "outlook";
}

// For a place that is chosen away from the map. The map zooms in as far as it takes to see it.
function goTo({ zones, stations }, place) {
  const [left, top, right, bottom] = place.box ?? [], { pixelsPerUnit } = frames[0];
  const needed = place.box
    ? (lens.zoom * LEAST_ZONE_PIXELS) / (Math.max(right - left, bottom - top) * pixelsPerUnit)
    : Math.sqrt(stations.length / FEW_STATIONS);
  moveLens(place === zones[0] ? 1 : Math.max(lens.zoom, needed), ...place.centre);
  view = { ...view, zoom: String(lens) };
  stations.includes(place) ? chooseStation(place) : chooseZone(place, zones.indexOf(place));
  showMap();
}

async function drawMatches() {
  const shown = await shownNow(), plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const typed = plain(element("search").value).split(/\s+/).filter(Boolean);
  const stationText = (station) => say("found_station", { name: station.name, zone: shown.zones[station.zone].name });
  const places = [...shown.zones.map((zone) => [zone, zone.name]), ...shown.stations.map((station) => [station, stationText(station)])];
  // The whole name first, and then those that begin so.
  const whole = typed.join(" "), fit = ([place]) => [place.name, place.id].some((own) => plain(own) === whole) + plain(place.name).startsWith(whole) / 2;
  const matching = places.filter(([place, text]) => typed.every((word) => plain(text).includes(word)) || plain(place.id) === whole);
  const found = matching.sort((one, other) => fit(other) - fit(one)).slice(0, MOST_MATCHES);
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
// While it waits, the parts of the page that it fills are blank, since they are of the earlier view.
const SECTIONS = [
  [drawStage, "#stage"], [drawMaps, ".frame canvas, #key, #note"], [drawDots, ".dots"],
  [drawPlace, "#place-name, #up"], [drawStory, "#opening, #more"], [drawSeasons, "#alert, #seasons"],
  [drawHistory, "#history"], [drawDroughts, "#droughts"], [drawTable, "#zones"],
];
const PATIENCE_MS = 150;
let drawings = 0;

async function drawSection([draw, selector], shown, isCurrent) {
  const setWaiting = (isWaiting) => {
    if (!isCurrent()) return;
    for (const part of document.querySelectorAll(selector)) part.classList.toggle("waiting", isWaiting);
    element("loading").hidden = !document.querySelector(".waiting");
  };
  // The page comes with the opening view's first sentences.
  const isThere = [drawPlace, drawStory].includes(draw) && drawings === 1 && !location.hash;
  const timer = isThere || setTimeout(setWaiting, PATIENCE_MS, true);
  await shown.then((own) => isCurrent() && draw(own, isCurrent));
  clearTimeout(timer);
  setWaiting(false);
}

async function redraw() {
  const own = ++drawings, isCurrent = () => own === drawings;
  document.body.ariaBusy = "true";
  drawControls();
  for (const frame of frames) frame.read("");
  const shown = shownNow();
  await Promise.all(SECTIONS.map((section) => drawSection(section, shown, isCurrent)));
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
  fill("ahead", Object.values(data.leads).map(({ month, date }) => [month, date]));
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
  element("all-rows").onclick = async () => {
    showsAllRows = true;
    await redraw();
    element("table").querySelectorAll("button")[FIRST_ROWS]?.focus({ preventScroll: true });
  };
  frames.forEach(listenTo);
  addEventListener("popstate", followAddress);
  // A phone's height changes as it scrolls.
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && redraw());
  followAddress();
}

start();
