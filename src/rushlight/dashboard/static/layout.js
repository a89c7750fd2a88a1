// Place a model's layers in a column, in the order of their first calls, and route the edges.
// Rows by depth would set a layer that is called twice beside those that come after it.

export const NODE = { width: 208, height: 44 };
const [GAP, MARGIN, LANE, BEND] = [22, 14, 7, 8];

/** Gives `places` by name, `paths` and the size. */
export function arranged(names, edges) {
  const rowOf = new Map(names.map((name, n) => [name, n]));
  const topOf = (name) => MARGIN + rowOf.get(name) * (NODE.height + GAP);
  const isShort = ([from, to]) => rowOf.get(to) === rowOf.get(from) + 1;
  const lanes = lanesOf(edges.filter((edge) => !isShort(edge)), rowOf);
  const side = 2 * MARGIN + NODE.width;
  const paths = edges.map(([from, to]) => {
    const [start, end] = [topOf(from) + NODE.height, topOf(to) - 1];
    const direct = `M${side / 2} ${start}V${end}`;
    return { from, to, d: isShort([from, to]) ? direct : around(start, end, side + lanes.get(from) * LANE) };
  });
  return {
    places: new Map(names.map((name) => [name, { x: MARGIN, y: topOf(name) }])),
    paths,
    width: side + new Set(lanes.values()).size * LANE,
    height: topOf(names.at(-1)) + NODE.height + MARGIN,
  };
}

/** The long edges of one layer share a lane beside the column, as in a graph of commits. */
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

/** Out of the lower half of one layer's side, along a lane, and into the upper half of another's. */
function around(start, end, lane) {
  const [x, y0, y1] = [MARGIN + NODE.width, start - 13, end + 14];
  const turn = Math.sign(y1 - y0) * BEND;
  return `M${x} ${y0}H${lane - BEND}q${BEND} 0 ${BEND} ${turn}V${y1 - turn}q0 ${turn} ${-BEND} ${turn}H${x + 1}`;
}
