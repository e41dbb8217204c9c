// The map, or two that are compared, with their heading, key and notes.
const frames = [new Frame("map"), new Frame("other-map")];
const monthsOf = (shown) => [shown.month, shown.compare].filter(Boolean);
const picturesOf = (shown) => Promise.all((shown.isOutlook ? [shown.lead] : monthsOf(shown)).map((step) => pictureOf(shown, step)));

function stationReading(shown, station, { value, level }, picture) {
  if (value === null) return { text: say("no_report") };
  if (!shown.isOutlook && picture?.isDryAt(station.centre)) return { text: say("dry_season"), colour: data.drySeasonColour };
  return { text: say("observed", { value: numberText(value, 2), class: words().classes[level] }), colour: data.colours[level] };
}

async function drawMaps(shown, isCurrent) {
  const months = monthsOf(shown);
  frames[1].figure.hidden = !shown.compare;
  const date = shown.isOutlook ? data.leads[shown.lead].date : dateOf(shown.month);
  const layer = say(shown.isOutlook ? "outlook_heading" : `layer_${shown.layer}`);
  element("heading").textContent = say(shown.compare ? "heading_compared" : "heading", { layer, date });
  frames.forEach((frame, at) => {
    frame.part("figcaption").textContent = shown.compare ? dateOf(months[at]) : "";
    frame.showPlaces(shown);
  });

  const pictures = await picturesOf(shown);
  if (!isCurrent()) return;
  pictures.forEach((picture, at) => frames[at].showPicture(picture));
  drawKey(shown, pictures);
  drawNotes(shown, months, pictures);
}

async function drawDots(shown, isCurrent) {
  // The stations' values are classes, and on another layer would pass for its own.
  const observedIn = shown.layer === "class" ? await stationTable(shown.ofScale) : null, pictures = await picturesOf(shown);
  if (!isCurrent()) return;
  monthsOf(shown).forEach((month, at) => frames[at].showDots(shown.stations.flatMap((station, number) => {
    if (!observedIn) return station === shown.place ? [{ station, text: station.name, colour: "white" }] : [];
    const { text, colour } = stationReading(shown, station, observedIn(month, number), pictures[at]);
    return [{ station, colour, text: say("reading", { name: station.name, value: text }) }];
  })));
}

// After a choice further down the page. The control that was used may be gone, so the focus moves too.
function showMap() {
  element("heading").focus({ preventScroll: true });
  element("heading").scrollIntoView({ block: "nearest" });
}

function drawKey(shown, pictures) {
  const entry = (patch, label) => made("span", {}, made("i", { ariaHidden: "true", ...patch }), made("bdi", {}, label));
  const colours = keyOf(shown);
  if (pictures.some((picture) => picture?.hasDrySeason)) colours.push([data.drySeasonColour, say("dry_season")]);
  const entries = colours.map(([colour, label]) => entry({ style: `background: ${colour}` }, label));
  if (shown.layer === "class" && shown.stations.length) {
    entries.push(entry({ className: "dot", style: `background: ${data.colours[2]}` }, say("key_station")));
    entries.push(entry({ className: "cross", textContent: "×" }, say("key_no_report")));
  }
  element("key").replaceChildren(...entries);
}

function drawNotes(shown, months, pictures) {
  const { isRain } = LAYERS[shown.layer], [picture] = pictures;
  const lacking = shown.isOutlook
    ? [!picture && joined([say("no_outlook", data.leads[shown.lead]), say(shown.ofScale.outlook ? "try_nearer" : "try_longer")])]
    : months.map((month, at) => !pictures[at] && say(isRain ? "no_rain" : "no_map", { date: dateOf(month) }));
  element("message").textContent = joined([...shown.unknown.map((choice) => say("unknown", { choice })), ...lacking]);
  element("note").textContent = joined([
    picture && isRain && say(shown.ofScale.rain.isCorrected ? "rain_corrected" : "rain_gridded"),
    shown.ofScale.rain && (isRain || (shown.month === data.latest && !shown.isOutlook)) && say("rain_cushion"),
    picture?.hasDrySeason && say("about_dry_season"),
    picture && shown.isOutlook && say("outlook_from", { date: dateOf(data.latest) }),
    picture && shown.isOutlook && shown.ofScale.outlook.notes[shown.lead],
    data.trained.includes(shown.month) && say("trust_trained"),
  ]);
}

// Months of the history were never issued, so they have no stage.
function drawStage(shown) {
  const stage = data.stages[shown.month], line = element("stage");
  // It keeps its room, so that the slider stays under the finger.
  line.hidden = !Object.keys(data.stages).length;
  const names = new Set(Object.values(data.stages).map(({ name }) => say(`stage_${name}`)));
  line.querySelector("summary").dataset.names = [...names].join("\n");
  line.classList.toggle("absent", !stage || (shown.isOutlook && stage.name === "final"));
  if (!stage) return;
  line.classList.toggle("final", stage.name === "final");
  line.querySelector("summary").textContent = say(`stage_${stage.name}`);
  line.querySelector("span").textContent = joined([stage.notice, shown.ofScale.earlyRecord]);
}
