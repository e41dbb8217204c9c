// Taps, drags and pinches on a map, and the buttons that zoom it.
const TAP_PIXELS = 8, ZOOM_STEP = 2;

function moveLens(zoom, x, y) {
  lens.set(zoom, x, y);
  element("zoom-in").disabled = lens.zoom === MOST_ZOOM;
  element("zoom-out").disabled = lens.zoom === 1;
  for (const frame of frames) frame.place();
}

function keepLens() {
  view = { ...view, zoom: String(lens) };
  writeAddress(false);
}

// The point of the sheet at `from` on the screen comes to lie at `to`.
function carry(frame, from, to, factor) {
  const held = frame.toSheet(from);
  lens.set(lens.zoom * factor, lens.x, lens.y);
  const now = frame.toSheet(to);
  moveLens(lens.zoom, lens.x + held[0] - now[0], lens.y + held[1] - now[1]);
}

// The buttons zoom in on the chosen place.
async function zoomBy(factor) {
  const { place, zones } = await shownNow();
  moveLens(lens.zoom * factor, ...(place !== zones[0] && factor > 1 ? place.centre : [lens.x, lens.y]));
  keepLens();
}

function listenTo(frame) {
  const { box } = frame, pointers = new Map();
  let start = null, isTap = false;
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = box.getBoundingClientRect();
    return [clientX - left - box.clientLeft, clientY - top - box.clientTop];
  };
  const grip = () => {
    const [one, other = one] = pointers.values();
    return { middle: [(one[0] + other[0]) / 2, (one[1] + other[1]) / 2], span: Math.hypot(one[0] - other[0], one[1] - other[1]) };
  };

  box.onpointerdown = (event) => {
    if (event.button || !frame.shown) return;
    box.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, (start = placeOf(event)));
    isTap = pointers.size === 1;
  };
  box.onpointermove = (event) => {
    const at = placeOf(event);
    if (!pointers.has(event.pointerId)) return void (frame.shown && event.pointerType === "mouse" && frame.read(frame.find(at).text));
    isTap &&= Math.hypot(at[0] - start[0], at[1] - start[1]) < TAP_PIXELS;
    if (isTap) return;
    const before = grip();
    pointers.set(event.pointerId, at);
    const after = grip();
    carry(frame, before.middle, after.middle, before.span ? after.span / before.span : 1);
  };
  box.onpointerup = box.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (!isTap) return keepLens();
    if (event.type === "pointercancel") return;
    const { dot, zone, text } = frame.find(start, event.pointerType !== "mouse");
    dot ? chooseStation(dot.station) : chooseZone(zone, Boolean(zone));
    frame.read(text);
  };
  box.onpointerleave = (event) => event.pointerType === "mouse" && frame.read("");

  // Otherwise the browser takes the fingers to scroll the page.
  box.addEventListener("touchmove", (event) => {
    if (event.cancelable && (event.touches.length > 1 || lens.zoom > 1)) event.preventDefault();
  }, { passive: false });
  // A touchpad's pinch comes as the wheel with Ctrl.
  let resting;
  box.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    carry(frame, placeOf(event), placeOf(event), Math.exp(-clamped(event.deltaY, -50, 50) / 100));
    clearTimeout(resting);
    resting = setTimeout(keepLens, 200);
  }, { passive: false });
}
