// One map on the screen. Places are points on the sheet of viewer_places.py.
const [, , SHEET_WIDTH, SHEET_HEIGHT] = data.box;
const MOST_ZOOM = 64, MOST_LABELS = 40, LABEL_HEIGHT = 17, LONGEST_LABEL = 24;
// Beyond so many, the dots are drawn small, and a finger means the zone under them.
const FEW_STATIONS = 80;
const ruler = Object.assign(made("canvas").getContext("2d"), { font: "600 12px system-ui, sans-serif" });
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);
const overlap = (one, other) =>
  Math.abs(one.x - other.x) < (one.width + other.width) / 2 && Math.abs(one.y - other.y) < (one.height + other.height) / 2;

// The zoom and the point in the middle, which all the maps share.
const lens = {
  zoom: 1, x: SHEET_WIDTH / 2, y: SHEET_HEIGHT / 2,
  set(zoom, x, y) {
    this.zoom = clamped(zoom || 1, 1, MOST_ZOOM);
    const within = (value, size) => clamped(value || 0, size / 2 / this.zoom, size - size / 2 / this.zoom);
    [this.x, this.y] = [within(x, SHEET_WIDTH), within(y, SHEET_HEIGHT)];
  },
  toString() {
    return this.zoom > 1 ? `${this.zoom.toFixed(2)}_${Math.round(this.x)}_${Math.round(this.y)}` : "";
  },
};

class Frame {
  shown = null;
  picture = null;
  dots = [];
  labels = [];

  constructor(id) {
    this.figure = element(id);
    this.box = this.figure.querySelector(".frame");
    this.part = (selector) => this.figure.querySelector(selector);
    new ResizeObserver(() => this.place()).observe(this.box);
  }

  get pixelsPerUnit() {
    return Math.min(this.box.clientWidth / SHEET_WIDTH, this.box.clientHeight / SHEET_HEIGHT) * lens.zoom;
  }

  toScreen([x, y], scale = this.pixelsPerUnit, width = this.box.clientWidth, height = this.box.clientHeight) {
    return [(x - lens.x) * scale + width / 2, (y - lens.y) * scale + height / 2];
  }

  toSheet([x, y]) {
    const scale = this.pixelsPerUnit;
    return [lens.x + (x - this.box.clientWidth / 2) / scale, lens.y + (y - this.box.clientHeight / 2) / scale];
  }

  // Left, top, right and bottom of what is in view.
  get window() {
    return [...this.toSheet([0, 0]), ...this.toSheet([this.box.clientWidth, this.box.clientHeight])];
  }

  showPlaces(shown) {
    if (!this.shown) this.part(".outlines").setAttribute("d", shown.zones.map((zone) => zone.path).join(""));
    this.part(".chosen").setAttribute("d", shown.zone ? shown.zones[shown.zone].path : "");
    this.shown = shown;
    this.place();
  }

  showPicture(picture) {
    this.picture = picture;
    const canvas = Object.assign(this.part("canvas"), { hidden: !picture });
    if (!picture) return;
    const pixels = new ImageData(picture.width, picture.height), palette = new Map();
    picture.codes.forEach((code, at) => {
      if (!palette.has(code)) {
        const channels = picture.colourOf(code)?.match(/\w\w/g).map((pair) => parseInt(pair, 16));
        palette.set(code, channels ? [...channels, 255] : [0, 0, 0, 0]);
      }
      pixels.data.set(palette.get(code), 4 * at);
    });
    Object.assign(canvas, { width: picture.width, height: picture.height }).getContext("2d").putImageData(pixels, 0, 0);
    this.place();
  }

  // Each has a station, a text, and a colour if it has reported.
  showDots(dots) {
    this.dots = dots;
    this.place();
  }

  read(text) {
    Object.assign(this.part(".readout"), { textContent: text, hidden: !text });
  }

  place() {
    if (!this.shown || !this.box.clientWidth) return;
    const [left, top, right, bottom] = this.window, scale = this.pixelsPerUnit;
    const isInView = ([x, y]) => left <= x && x <= right && top <= y && y <= bottom;
    this.part("svg").setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
    if (this.picture) {
      const [x0, y0, x1, y1] = this.picture.box, inPixels = (units) => `${units * scale}px`;
      const edges = { left: inPixels(x0 - left), top: inPixels(y0 - top), width: inPixels(x1 - x0), height: inPixels(y1 - y0) };
      Object.assign(this.part("canvas").style, edges);
    }
    this.dotsInView = this.dots.filter((dot) => isInView(dot.station.centre));
    this.placeDots(scale);
    this.placeLabels(this.shown.zones.slice(1).filter((zone) => isInView(zone.centre)), scale);
  }

  placeDots(scale) {
    const size = this.dotsInView.length > FEW_STATIONS ? 4 : 8, arm = size / 2.5 / scale;
    // A line without length and with round ends is a dot.
    const point = ({ station: { centre: [x, y] } }) => `M${x} ${y}h0`;
    const cross = ({ station: { centre: [x, y] } }) => `M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
    const stroke = (dots, mark, colour, width, name = "") =>
      drawn("path", { d: dots.map(mark).join(""), stroke: colour, "stroke-width": width, class: name });
    const reported = this.dotsInView.filter((dot) => dot.colour), silent = this.dotsInView.filter((dot) => !dot.colour);
    const colours = [...new Set(reported.map((dot) => dot.colour))];
    this.part(".dots").replaceChildren(
      stroke(this.dotsInView.filter((dot) => dot.station === this.shown.place), point, "#005a8f", size + 12),
      stroke(silent, cross, "white", 2.5),
      stroke(silent, cross, "#333", 1, "silent"),
      stroke(reported, point, "black", size + 2),
      ...colours.map((colour) => stroke(reported.filter((dot) => dot.colour === colour), point, colour, size, "reported")),
    );
  }

  // The chosen zone's name, and then the largest zones', as far as they cover nothing.
  placeLabels(zones, scale) {
    const chosen = this.shown.zones[this.shown.zone], { clientWidth: width, clientHeight: height } = this.box;
    const labels = [];
    const [dotX, dotY] = this.toScreen(this.shown.place.centre), isStation = this.shown.station >= 0;
    const taken = isStation ? [{ x: dotX, y: dotY, width: 24, height: 24 }] : [];
    for (const zone of zones.sort((one, other) => (other === chosen) - (one === chosen) || other.area - one.area)) {
      const letters = [...zone.name], text = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : zone.name;
      const own = { zone, width: (zone.labelWidth ??= ruler.measureText(text).width + 6), height: LABEL_HEIGHT };
      const [x, y] = this.toScreen(zone.centre, scale, width, height);
      own.x = clamped(x, own.width / 2, width - own.width / 2);
      own.y = clamped(y, own.height / 2, height - own.height / 2);
      // A name much wider than its zone would hide the neighbours.
      const isTooSmall = zone !== chosen && zones.length > 8 && (zone.box[2] - zone.box[0]) * scale < 0.6 * own.width;
      if (isTooSmall || taken.some((other) => overlap(own, other))) continue;
      taken.push(own);
      labels.push(made("span", { textContent: text, dir: "auto", style: `left: ${own.x}px; top: ${own.y}px` }));
      if (labels.length === MOST_LABELS) break;
    }
    this.labels = taken.filter((each) => each.zone);
    this.part(".labels").replaceChildren(...labels);
  }

  // What is under a point of the screen: a station's dot, and the zone of a name or else the smallest one.
  find(at, isFinger) {
    const label = this.labels.find((each) => overlap(each, { x: at[0], y: at[1], width: 0, height: 0 }));
    const point = this.toSheet(at), [x, y] = point, scale = this.pixelsPerUnit, isFew = this.dotsInView.length <= FEW_STATIONS;
    const distance = ({ station: { centre } }) => Math.hypot(centre[0] - x, centre[1] - y) * scale;
    const reach = label ? 5 * isFew : isFinger ? 9 * isFew : 3 + 3 * isFew;
    const [dot] = this.dotsInView.filter((each) => distance(each) < reach).sort((one, other) => distance(one) - distance(other));
    const holds = (zone) => {
      const [left, top, right, bottom] = zone.box;
      return left <= x && x <= right && top <= y && y <= bottom && ruler.isPointInPath((zone.shape ??= new Path2D(zone.path)), x, y, "evenodd");
    };
    const [under] = this.shown.zones.slice(1).filter(holds).sort((one, other) => one.area - other.area);
    const zone = label?.zone ?? under, value = zone === under ? this.picture?.textAt(point) : "", name = zone?.name;
    return { dot, zone, text: dot?.text ?? (name && value ? say("reading", { name, value }) : name ?? value ?? "") };
  }
}
