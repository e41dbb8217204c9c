// What is chosen. It lives in the address, so that a view can be shared, reloaded and gone back from.
// By the month that they look ahead to. That still means the same when the page has been made anew.
const LEADS = Object.fromEntries(Object.entries(data.leads).map(([lead, { month }]) => [month, lead]));
const OPENING_VIEW = {
  month: data.latest, scale: data.mainScale, layer: "class", ahead: data.leads[data.mainLead]?.month ?? "",
  compare: "", zone: "", station: "", zoom: "",
};
let view = OPENING_VIEW;
// What the address asks for and the page lacks, as after the zones have changed.
let unknownChoices = [];

function readAddress() {
  const offered = {
    month: data.months, compare: data.months, scale: Object.keys(data.scales), layer: offeredLayers(),
    ahead: Object.keys(LEADS),
  };
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([name]) => Object.hasOwn(OPENING_VIEW, name));
  const isKnown = ([name, value]) => offered[name]?.includes(value) ?? true;
  view = { ...OPENING_VIEW, ...Object.fromEntries(given.filter(isKnown)) };
  unknownChoices = given.filter((each) => !isKnown(each)).map(([, value]) => value);
}

// With `isAStep`, the Back button undoes it.
function writeAddress(isAStep) {
  const isShown = ([name, value]) => value && (name !== "ahead" || view.layer === "outlook");
  const address = `#${new URLSearchParams(Object.entries(view).filter(isShown))}`;
  if (address !== location.hash) history[isAStep ? "pushState" : "replaceState"](null, "", address);
}

function choose(changes) {
  view = { ...view, ...changes };
  unknownChoices = [];
  writeAddress(true);
  redraw();
}

const chooseZone = (zone, number) => choose({ zone: number ? zone.id : "", station: "" });
const chooseStation = (station) => choose({ zone: "", station: station.id });

// The view with what follows from it. Each drawing keeps its own, as it may have to wait for its data.
async function shownNow() {
  const own = view, { zones, stations } = await json(data.places), isOutlook = own.layer === "outlook";
  const station = stations.findIndex(({ id }) => id === own.station);
  const zone = station >= 0 ? stations[station].zone : zones.findIndex(({ id }) => id === own.zone);
  return {
    ...own, zones, stations, isOutlook, station,
    lead: LEADS[own.ahead],
    zone: Math.max(zone, 0),
    place: stations[station] ?? zones[Math.max(zone, 0)],
    unknown: [...unknownChoices, zone < 0 && (own.station || own.zone)].filter(Boolean),
    month: isOutlook ? data.latest : own.month,
    compare: isOutlook ? "" : own.compare,
    ofScale: data.scales[own.scale],
  };
}
