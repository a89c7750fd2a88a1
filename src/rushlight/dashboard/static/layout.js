// Place a model's layers in rows, and route the edges between them.

export const NODE = { width: 176, height: 44 };
const GAP = { x: 14, y: 20 };
const MARGIN = 14;
const LANE = 7;
const BEND = 8;

/** `names` are in the order of their first calls. Gives `places` by name, `paths` and the size. */
export function arranged(names, edges) {
  const rowOf = rowsOf(names, edges);
  const rows = [...Map.groupBy(names, (name) => rowOf.get(name)).values()];
  const widest = Math.max(...rows.map((row) => row.length));
  const places = new Map();
  for (const row of rows) {
    row.forEach((name, n) => {
      const x = MARGIN + (n + (widest - row.length) / 2) * (NODE.width + GAP.x);
      places.set(name, { x, y: MARGIN + rowOf.get(name) * (NODE.height + GAP.y) });
    });
  }
  const isShort = ([from, to]) => rowOf.get(to) === rowOf.get(from) + 1;
  const lanes = lanesOf(edges.filter((edge) => !isShort(edge)), rowOf);
  const side = MARGIN + widest * (NODE.width + GAP.x);
  const paths = edges.map(([from, to]) => {
    const [a, b] = [places.get(from), places.get(to)];
    const d = isShort([from, to]) ? direct(a, b) : around(a, b, side + lanes.get(from) * LANE);
    return { from, to, d };
  });
  const width = side + new Set(lanes.values()).size * LANE;
  return { places, paths, width, height: 2 * MARGIN + rows.length * (NODE.height + GAP.y) - GAP.y };
}

/** A layer lies below all that it reads. An edge to an earlier layer is a loop, and is left out. */
function rowsOf(names, edges) {
  const sources = Map.groupBy(edges, ([, to]) => to);
  const linked = new Set(edges.flat());
  const rowOf = new Map();
  let last = -1;
  for (const name of names) {
    const above = (sources.get(name) ?? []).map(([from]) => rowOf.get(from) ?? -1);
    rowOf.set(name, linked.has(name) ? Math.max(-1, ...above) + 1 : last + 1);
    last = Math.max(last, rowOf.get(name));
  }
  return rowOf;
}

/** The long edges of one layer share a lane beside the rows, as in a graph of commits. */
function lanesOf(edges, rowOf) {
  const spans = [...Map.groupBy(edges, ([from]) => from)].map(([name, own]) => {
    const rows = own.flat().map((each) => rowOf.get(each));
    return { name, top: Math.min(...rows), bottom: Math.max(...rows) };
  });
  const [lanes, taken] = [new Map(), []];
  for (const span of spans.sort((a, b) => a.bottom - a.top - (b.bottom - b.top))) {
    const isFree = (others) => others.every((x) => x.bottom <= span.top || x.top >= span.bottom);
    const lane = taken.some(isFree) ? taken.findIndex(isFree) : taken.push([]) - 1;
    taken[lane].push(span);
    lanes.set(span.name, lane);
  }
  return lanes;
}

function direct(a, b) {
  const [x0, x1, y0, y1] = [a.x + NODE.width / 2, b.x + NODE.width / 2, a.y + NODE.height, b.y];
  const half = (y0 + y1) / 2 - 3;
  return `M${x0} ${y0}C${x0} ${half} ${x1} ${half} ${x1} ${y1 - 5}V${y1 - 1}`;
}

/** Out through the gap under one row and in through the gap over another, so it crosses no layer. */
function around(a, b, lane) {
  const [x0, x1] = [a.x + NODE.width - 24, b.x + NODE.width - 40];
  const [y0, y1] = [a.y + NODE.height + BEND, b.y - BEND - 3];
  const turn = Math.sign(y1 - y0) * BEND;
  return [
    `M${x0} ${y0 - BEND}q0 ${BEND} ${BEND} ${BEND}H${lane - BEND}q${BEND} 0 ${BEND} ${turn}`,
    `V${y1 - turn}q0 ${turn} ${-BEND} ${turn}H${x1 + 5}q-5 0-5 5V${b.y - 1}`,
  ].join("");
}
