// The row of live figures, and the last minute of each as a small chart.

import { byId, bytes, counted, html, percent, svg, update, whole } from "./elements.js";

const SAMPLES = 60;
const RATE_SAMPLES = 3; // commits come in bursts, so the rate is taken over a few seconds
const history = { rate: [], cut: [], memory: [] };
let readings = [];

export function showVitals(stats) {
  const rate = eventRate(stats.events);
  const accepted = `${counted(stats.events, "event")} since the start`;
  if (rate !== null) showVital("rate", rate, rate < 10 ? +rate.toFixed(1) : whole(rate), accepted);
  const crossing = `${whole(stats.cut_links)} of the links cross partitions`;
  showVital("cut", stats.edge_cut, percent(stats.edge_cut), crossing);
  const loaded = `${counted(stats.peak_resident_clusters, "partition")} loaded at most`;
  showVital("memory", stats.memory_bytes, bytes(stats.memory_bytes), loaded);
  const count = (name) => html("div", {}, html("dt", {}, name), html("dd", {}, whole(stats[name])));
  update(byId("counts"), ...["users", "items", "links", "ratings"].map(count));
}

function eventRate(events) {
  const restarted = readings.length && events < readings.at(-1).events;
  const now = { events, seconds: performance.now() / 1000 };
  readings = [...(restarted ? [] : readings.slice(-RATE_SAMPLES)), now];
  const [then] = readings;
  return then === now ? null : (now.events - then.events) / (now.seconds - then.seconds);
}

function showVital(name, value, text, remark) {
  const card = byId(name);
  history[name] = [...history[name], value].slice(-SAMPLES);
  card.querySelector("output").textContent = text;
  card.querySelector("p").textContent = remark;
  drawChart(card.querySelector("svg"), history[name]);
}

// The axis starts at zero, so that noise does not look like news.
function drawChart(chart, samples) {
  const values = samples.length > 1 ? samples : [samples[0], samples[0]];
  const top = Math.max(...values) * 1.15 || 1;
  const points = values.map((value, at) => [(100 * at) / (values.length - 1), 97 - (97 * value) / top]);
  chart.setAttribute("viewBox", "0 0 100 100");
  chart.setAttribute("preserveAspectRatio", "none");
  chart.replaceChildren(
    svg("polygon", { points: `0,100 ${points.join(" ")} 100,100` }),
    svg("polyline", { points: points.join(" ") }),
  );
}
