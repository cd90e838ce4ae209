// The results that `gfxrun bench` has kept, as bars.
import { el, facts, gauge } from "./dom.js";

/**
 * @typedef {{name: string, depth: number, mean: number, spread: number, unit: string}} Measure
 * @typedef {{time: string, model: string, label: string | null, stack: string, measures: Measure[]}} Result
 */

const RESULTS_SHOWN = 8;

/**
 * @param {Result} result
 * @param {Measure} measure
 * @param {number} top the value of a full bar
 * @returns {HTMLElement[]}
 */
function row({ model, label, stack, time }, { mean, spread, unit, depth }, top) {
  const figure = `${mean.toFixed(mean < 100 ? 1 : 0)} ± ${spread.toFixed(mean < 100 ? 1 : 0)}`;
  const bar = gauge(mean / top, `${figure} ${unit}`);
  const whisker = bar.appendChild(el("div", { class: "spread" }));
  whisker.style.left = `${(100 * Math.max(mean - spread, 0)) / top}%`;
  whisker.style.width = `${(100 * (spread + Math.min(spread, mean))) / top}%`;
  const about = facts(stack, label, depth && `after ${depth} tokens`, new Date(time).toLocaleDateString());
  return [el("div", {}, model, el("p", { class: "hint" }, about)), bar, el("span", { class: "figure" }, figure)];
}

/**
 * @param {Result[]} results the newest last
 * @returns {HTMLElement}
 */
export function speedChart(results) {
  if (!results.length)
    return el("p", { class: "hint" }, "Nothing is measured yet. Run ", el("code", {}, "gfxrun bench MODEL"), ".");
  const newest = results.slice(-RESULTS_SHOWN).reverse();
  const groups = Object.entries({ generation: "Writing, in tokens/s", prompt: "Reading a prompt, in tokens/s" });
  const parts = groups.flatMap(([name, title]) => {
    const rows = newest.flatMap((result) =>
      result.measures.filter((measure) => measure.name === name).map((measure) => ({ result, measure })),
    );
    const top = Math.max(...rows.map(({ measure }) => measure.mean + measure.spread));
    return rows.length
      ? [el("h3", {}, title), ...rows.flatMap(({ result, measure }) => row(result, measure, top))]
      : [];
  });
  return el("div", { class: "chart" }, ...parts);
}
