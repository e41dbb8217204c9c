// The sentences about the chosen place.
const LEAST_PERCENT = 1, ALL_PERCENT = 99.5;

// The page has the bulletin's sentences for the latest month only. An earlier one gets the first, from the table.
function stateIn(month, { moderate, severe, dry }) {
  const noClass = data.hidesDrySeason ? dry : 0;
  const figures = { date: dateOf(month), moderate: percentText(moderate, 1), severe: percentText(severe, 1), dry: percentText(dry, 1) };
  if (moderate === null) return say("state_without_map", figures);
  if (noClass >= ALL_PERCENT) return say("state_in_dry_season", figures);
  const state = say(moderate < LEAST_PERCENT ? "state_without_drought" : "state", figures);
  return joined([state, noClass >= LEAST_PERCENT && say("dry_season_spi", figures)]);
}

async function toldOfZone(shown, month) {
  const { ofScale, zone } = shown, told = month === data.latest && (await json(ofScale.told))?.[zone];
  if (told) return [told.opening, ...told.more];
  if (data.months.indexOf(month) < ofScale.zones.first) return [say("table_begins", { date: data.dates[ofScale.zones.first] })];
  return [stateIn(month, (await droughtTable(ofScale))(month, zone))];
}

async function toldOfStation(shown, month) {
  const observed = (await stationTable(shown.ofScale))(month, shown.station);
  if (observed.value === null) return say("station_silent", { date: dateOf(month) });
  const { text } = stationReading(shown, shown.place, observed, await pictureOf({ ...shown, layer: "class" }, month));
  return say("station_state", { date: dateOf(month), reading: text });
}

async function paragraphsOf(shown) {
  const { ofScale, zone, zones, month, compare } = shown;
  let told = await toldOfZone(shown, month);
  if (compare) told = [joined([told[0], (await toldOfZone(shown, compare))[0]]), ...told.slice(1)];
  if (shown.isOutlook) {
    const outlook = ofScale.outlook && (await json(ofScale.outlook.told))[shown.lead]?.[zone];
    told = outlook ? [outlook.opening, told[0]] : [told[0]];
  }
  if (shown.station < 0) return told;
  const own = await Promise.all(monthsOf(shown).map((each) => toldOfStation(shown, each)));
  return [joined([...own, say("reading", { name: zones[zone].name, value: told[0] })]), ...told.slice(1)];
}

function drawPlace(shown) {
  // From a station, the way up leads to its zone.
  const above = shown.station >= 0 ? shown.zone : 0;
  element("place-name").textContent = shown.place.name;
  Object.assign(element("up"), {
    hidden: shown.place === shown.zones[0],
    textContent: shown.zones[above].name,
    onclick: () => goTo(shown, shown.zones[above]),
  });
}

async function drawStory(shown, isCurrent) {
  const [opening, ...more] = await paragraphsOf(shown);
  if (!isCurrent()) return;
  element("opening").textContent = opening;
  element("more").replaceChildren(...more.map((text) => made("p", {}, text)));
}

// They stand as of the latest month, whichever month is shown.
async function drawSeasons(shown, isCurrent) {
  const { alert = "", sections = [] } = (await json(data.seasons))?.[shown.zone] ?? {};
  if (!isCurrent()) return;
  element("alert").textContent = shown.month === data.latest ? alert : "";
  const title = made("h2", {}, say("seasons", { name: shown.zones[shown.zone].name, date: dateOf(data.latest) }));
  const parts = sections.flatMap(([heading, ...texts]) => [made("h3", {}, heading), ...texts.map((text) => made("p", {}, text))]);
  element("seasons").replaceChildren(...(parts.length ? [title, ...parts] : []));
}
