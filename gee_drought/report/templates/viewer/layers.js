// The layers of the map: their values, their colours and their keys.
const DRY_TO_WET = ["#8c510a", "#d8b365", "#f6e8c3", "#ececec", "#c7eae5", "#5ab4ac", "#01665e"];
const BLUES = ["#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#0c2c84"];
const ofIndex = (scale) => scale.maps, ofRain = (scale) => scale.rain?.maps;
const CHANCE = { edges: () => [20, 40, 60, 80], colours: data.colours, text: percentText };
// A value has the colour of the number of edges that it reaches.
const LAYERS = {
  class: { maps: ofIndex, edges: () => [1, 2, 3, 4], colours: data.colours, text: (level) => words().classes[level] },
  index: {
    maps: ofIndex, value: (byte) => (byte - 100) / 10, text: (value) => numberText(value, 1),
    edges: () => [-1.5, -1, -0.5, 0.5, 1, 1.5], colours: DRY_TO_WET,
  },
  severe: { maps: (scale) => data.hasChances && scale.maps, ...CHANCE },
  rain_mm: {
    maps: ofRain, isRain: true, text: (value) => say("millimetres", { number: numberText(value) }),
    edges: (months) => [5, 25, 50, 100, 150, 200, 300].map((mm) => mm * months), colours: BLUES,
  },
  percent_of_normal: {
    maps: ofRain, isRain: true, text: percentText, edges: () => [50, 75, 90, 110, 125, 150], colours: DRY_TO_WET,
  },
  outlook: { maps: (scale) => scale.outlook?.maps, ...CHANCE },
};

const offeredLayers = () => Object.keys(LAYERS).filter((name) => Object.values(data.scales).some(LAYERS[name].maps));

// One month's or one lead's cells, or null if it has no map.
async function pictureOf(shown, step) {
  const layer = LAYERS[shown.layer], edges = layer.edges(Number(shown.scale));
  const { steps, width, height, box, layers } = (layer.maps(shown.ofScale) || []).find((each) => each.steps.includes(step)) ?? {};
  if (!steps) return null;
  const [Codes, missing, dry] = layer.isRain ? [Int16Array, NO_NUMBER] : [Uint8Array, NO_BYTE, DRY_SEASON_BYTE];
  const start = steps.indexOf(step) * width * height;
  const codes = new Codes(await buffer(layers[shown.layer])).subarray(start, start + width * height);
  if (codes.every((code) => code === missing)) return null;
  const valueOf = layer.value ?? ((code) => code);

  function codeAt([x, y]) {
    const column = Math.floor(((x - box[0]) / (box[2] - box[0])) * width);
    const row = Math.floor(((y - box[1]) / (box[3] - box[1])) * height);
    return (column >= 0 && column < width ? codes[row * width + column] : missing) ?? missing;
  }
  return {
    width, height, box, codes,
    hasDrySeason: codes.includes(dry),
    isDryAt: (point) => codeAt(point) === dry,
    colourOf(code) {
      if (code === missing) return null;
      return code === dry ? data.drySeasonColour : layer.colours[edges.filter((edge) => valueOf(code) >= edge).length];
    },
    textAt(point) {
      const code = codeAt(point);
      return code === missing ? "" : code === dry ? say("dry_season") : layer.text(valueOf(code));
    },
  };
}

// Each colour with its label.
function keyOf(shown) {
  const { colours, text, edges } = LAYERS[shown.layer], own = edges(Number(shown.scale));
  if (shown.layer === "class") return colours.map((colour, level) => [colour, text(level)]);
  // Isolated, so that a minus stays before its number in any direction of writing.
  const ends = own.map((edge) => (document.dir === "rtl" ? `\u2066${text(edge)}\u2069` : text(edge)));
  const between = ends.slice(1).map((high, at) => say("range", { low: ends[at], high }));
  return [`< ${ends[0]}`, ...between, `≥ ${ends.at(-1)}`].map((label, at) => [colours[at], label]);
}
