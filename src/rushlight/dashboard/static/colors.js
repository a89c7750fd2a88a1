// Colours of lines, which stand out on both themes.

const DISTINCT = ["#5b6cf0", "#e8850c", "#14a88f", "#d9529c", "#2fa4dd", "#9b62e6", "#86a416", "#a4765a"];

export const NEUTRAL = "#8890a4";
export const ALARM = "#e5484d";
export const distinct = (n) => DISTINCT[n % DISTINCT.length];

const DEPTHS = [[20, 168, 143], [47, 164, 221], [91, 108, 240], [155, 98, 230], [217, 82, 156], [232, 133, 12]];

/** From teal at the input, through violet, to orange at the output. */
export function byDepth(n, count) {
  const place = (n / Math.max(count - 1, 1)) * (DEPTHS.length - 1);
  const [a, b] = [DEPTHS[Math.floor(place)], DEPTHS[Math.ceil(place)]];
  return `rgb(${a.map((each, channel) => Math.round(each + (b[channel] - each) * (place % 1)))})`;
}
