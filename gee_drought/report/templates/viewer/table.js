// The table of zones. It shows the few columns that go with the layer, so that they fit a phone. The download has all.
const FIRST_ROWS = 12, MOST_ROWS = 400, COMPARABLE_AREA = 0.8;
let showsAllRows = false;

const share = (key, heading, isShown = true) => ({ key, heading, isShown, isPercent: true, decimals: 1 });
const fileHeading = ({ heading, inFile = heading, isPercent }) => (isPercent ? `${inFile} (%)` : inFile);

function droughtColumns({ ofScale }) {
  return [
    { key: "mean", heading: say("column_mean"), decimals: 2, isShown: true },
    share("mild", say("column_mild"), false),
    share("moderate", say("column_moderate")),
    share("severe", say("column_severe")),
    share("extreme", say("column_extreme"), false),
    ...(ofScale.hasDrySeason ? [share("dry", say("column_dry_season"))] : []),
  ];
}

const rainColumns = () => [
  { key: "rain", heading: say("column_rain_mm"), isShown: true },
  { key: "normal", heading: say("column_normal_mm"), isShown: true },
  { ...share("percent", say("column_percent_of_normal")), decimals: 0 },
];

// Each kind of table has its columns, a line for each zone, and the figure that the worst zone has most of.
async function monthTable(shown, month) {
  const { ofScale, zones } = shown, { isRain } = LAYERS[shown.layer];
  const [droughtIn, rainIn] = await Promise.all([droughtTable(ofScale), rainTable(isRain ? ofScale : {})]);
  const told = month === data.latest && (await json(ofScale.told));
  const people = told && "people" in told[0] ? [{ key: "people", heading: say("column_people"), isShown: true }] : [];
  return {
    month,
    columns: isRain ? rainColumns() : [...droughtColumns(shown), ...people],
    lines: zones.map((_, zone) => ({ ...droughtIn(month, zone), ...rainIn(month, zone), ...told?.[zone] })),
    badness: (line) => (isRain ? -(line.percent ?? Infinity) : line.moderate === null ? -Infinity : line.moderate - line.mean / 100),
  };
}

async function comparedTable(shown) {
  const [one, other] = await Promise.all([shown.month, shown.compare].map((month) => monthTable(shown, month)));
  const column = one.columns.find(({ key }) => ["moderate", "percent"].includes(key));
  // A share that falls because the dry season sets in would read as a recovery.
  const hidesDry = data.hidesDrySeason && shown.ofScale.hasDrySeason && column.key === "moderate";
  const lines = one.lines.map((line, zone) => {
    const both = [line, other.lines[zone]], [now, then] = both.map((each) => each[column.key]);
    const [nowDry, thenDry] = both.map((each) => (hidesDry ? each.dry : 0)), areas = [100 - nowDry, 100 - thenDry];
    const isComparable = now != null && then != null && Math.min(...areas) > COMPARABLE_AREA * Math.max(...areas);
    return { ...line, now, then, nowDry, thenDry, change: isComparable ? Math.round(10 * (now - then)) / 10 : null };
  });
  const ofMonth = (key, month) => {
    const named = (name) => say("reading", { name, value: dateOf(month) });
    const dry = hidesDry ? [share(`${key}Dry`, named(say("column_dry_season")), false)] : [];
    return [{ ...column, key, heading: dateOf(month), inFile: named(column.heading) }, ...dry];
  };
  const difference = { ...column, key: "change", heading: say("column_difference"), isPercent: false, sign: "exceptZero" };
  const columns = [...ofMonth("now", shown.month), ...ofMonth("then", shown.compare), difference];
  const note = lines.some((line) => line.change === null && line.nowDry + line.thenDry) && say("about_difference");
  return { ...one, columns, lines, note, heading: say("zones_compared", { figure: column.heading }) };
}

async function outlookTable({ ofScale, zones, lead }) {
  const { month, date } = data.leads[lead], lines = ofScale.outlook && (await json(ofScale.outlook.told))[lead];
  const columns = [
    share("now", say("column_now")),
    share("expected", say("column_expected", { date })),
    share("low", say("column_low")),
    share("high", say("column_high")),
    ...(lines?.some((line) => line.no_class) ? [share("no_class", say("column_dry_season"))] : []),
  ];
  const badness = (line) => line.expected ?? -Infinity;
  return { month, columns, lines: lines ?? zones.map(() => ({})), badness, heading: say("zones_outlook", { date }) };
}

function cellText(line, { key, isPercent, decimals, sign }) {
  const dry = line[`${key}Dry`];
  if (key === "people") return line.peopleText;
  if (dry >= ALL_PERCENT) return say("no_class");
  if (dry >= LEAST_PERCENT) return say("partly_no_class", { share: percentText(line[key], decimals), dry: percentText(dry) });
  return isPercent ? percentText(line[key], decimals) : numberText(line[key], decimals, sign);
}

async function drawTable(shown, isCurrent) {
  const { zones, ofScale } = shown, { isRain } = LAYERS[shown.layer];
  const own = await (shown.isOutlook ? outlookTable(shown) : shown.compare ? comparedTable(shown) : monthTable(shown, shown.month));
  if (!isCurrent()) return;
  // A zone that hardly reaches into the region is never among the worst.
  const badness = (zone) => (zones[zone].isGrazing ? -1e12 : Math.max(own.badness(own.lines[zone]), -1e9));
  const order = [0, ...[...zones.keys()].slice(1).sort((one, other) => badness(other) - badness(one))];
  const listed = order.filter((zone, at) => at < (showsAllRows ? MOST_ROWS : FIRST_ROWS) || zone === shown.zone);
  const columns = own.columns.filter((column) => column.isShown);

  const headings = [say("column_zone"), ...columns.map((column) => column.heading)];
  element("table").tHead.replaceChildren(made("tr", {}, ...headings.map((text) => made("th", { scope: "col" }, text))));
  element("table").tBodies[0].replaceChildren(...listed.map((zone) => made(
    "tr", { ariaCurrent: String(zone === shown.zone) },
    made("th", { scope: "row" }, made("button", { dir: "auto", onclick: () => goTo(shown, zones[zone]) }, zones[zone].name)),
    ...columns.map((column) => made("td", {}, made("bdi", {}, cellText(own.lines[zone], column)))),
  )));
  element("table-heading").textContent = own.heading ?? say("zones", { date: dateOf(shown.month) });
  element("all-rows").hidden = showsAllRows || listed.length === order.length;
  const first = (isRain ? ofScale.rain?.zones : ofScale.zones)?.first ?? 0;
  element("table-note").textContent = joined([
    say(shown.isOutlook ? "about_outlook_table" : isRain ? "about_rain_table" : "about_table"),
    own.note,
    columns.some(({ key }) => key === "people") && say("about_people"),
    [shown.month, shown.compare || shown.month].some((month) => data.months.indexOf(month) < first) && say("table_begins", { date: data.dates[first] }),
    showsAllRows && listed.length < order.length && say("more_rows"),
  ]);
  const rows = order.map((zone) => [own.month, zones[zone].id, ...own.columns.map(({ key }) => own.lines[zone][key])]);
  const name = `${shown.isOutlook || isRain ? say(`layer_${shown.layer}`) : ""} ${say("column_index")} ${own.month} ${shown.compare}`;
  offerDownload("download", name.trim(), [[say("month"), say("column_zone"), ...own.columns.map(fileHeading)], ...rows]);
}
