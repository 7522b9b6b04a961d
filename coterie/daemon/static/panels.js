// What the two side panels hold: one partition, and one user. Each resolves to a list of elements.

import { ask } from "./api.js";
import { counted, html, percent, score, tinted, whole } from "./elements.js";
import { insideShare } from "./map.js";

const PICKS = 5;
const PEOPLE = 4;
const MEMBERS = 8;
const NEIGHBOURS = 4;
const SOURCES = {
  partition: "liked in their partition",
  friends: "liked by their friends",
  global: "fits their overall taste",
  popular: "popular with everyone",
};

export const quiet = (...text) => html("p", { class: "quiet" }, ...text);
export const heading = (...text) => html("h2", {}, ...text);

const userButton = (id, look) => html("button", { class: look, "data-user": id }, html("bdi", {}, id));

function partitionButton(id, ...text) {
  const swatch = tinted(html("i", { class: "swatch" }), id);
  return html("button", { class: "chip", "data-partition": id }, swatch, ...text);
}

function section(title, look, entries, whenEmpty) {
  const list = html("ol", { class: look }, ...entries.map((entry) => html("li", {}, entry)));
  return [html("h3", {}, title), entries.length ? list : quiet(whenEmpty)];
}

function ranked(picks, name, remark = () => []) {
  const best = Math.max(...picks.map((pick) => pick.score), 1e-9);
  return picks.map((pick) => {
    const bar = html("span", { class: "bar", title: `Score ${score(pick.score)}` });
    bar.style.setProperty("--share", Math.max(0, pick.score / best).toFixed(2));
    return html("div", { class: "pick" }, name(pick), bar, quiet(...remark(pick)));
  });
}

const itemName = (pick) => html("bdi", { class: "name", title: pick.id }, pick.title ?? pick.id);
const personName = (pick) => userButton(pick.id, "link name");
const listed = (entries) => entries.flatMap((entry) => [", ", ...entry]).slice(1);

function whyItem({ because, because_items: items, source }) {
  if (!because.length && items.length) return ["for liking ", ...listed(items.slice(0, 2).map((x) => [html("bdi", {}, x.title ?? x.id)]))];
  if (!because.length) return [SOURCES[source] ?? source];
  const people = because.slice(0, 2).map((x) => [userButton(x.user, "link"), ` (${x.relation})`]);
  return ["liked by ", ...listed(people)];
}

function whyPerson({ because, source }) {
  if (!because?.length) return [source === "popular" ? "well connected" : "alike in taste, or in the same partition"];
  return ["through ", ...listed(because.map((reason) => [userButton(reason.user, "link")]))];
}

export async function partitionPanel(id, atlas) {
  const [likes, { members }] = await Promise.all([
    ask(`partitions/${id}/recommendations?n=${PICKS}`),
    ask(`partitions/${id}/members?n=${MEMBERS}`),
  ]);
  const region = atlas.partitions.find((region) => region.id === id);
  const neighbours = atlas.borders
    .filter(({ first, second }) => first === id || second === id)
    .slice(0, NEIGHBOURS)
    .map(({ first, second, links }) => {
      const other = first === id ? second : first;
      return partitionButton(other, html("b", {}, other), html("small", {}, `· ${counted(links, "link")}`));
    });
  // A partition that has rated little is topped up with popular items, which are not its own.
  const favourites = likes.items.filter((pick) => pick.source !== "popular");
  const summary = region
    ? `${counted(region.users, "user")} · ${percent(insideShare(region))} of their links stay inside`
    : "Not on the map.";
  const people = members.map((member) => userButton(member, "chip"));
  return [
    heading(tinted(html("i", { class: "swatch" }), id), `Partition ${id}`),
    quiet(summary),
    ...section("Favourites", "ranking", ranked(favourites, itemName), "No ratings or visits yet."),
    ...section("Best-connected members", "chips", people, "Nobody."),
    ...section("Closest partitions", "chips", neighbours, "None on the map."),
  ];
}

export async function userPanel(id) {
  if (id === "." || id === "..") {
    return [heading(id), quiet("Browsers drop this id from an address. Use coterie recommend.")];
  }
  const path = `users/${encodeURIComponent(id)}`;
  const [picks, { people }] = await Promise.all([
    ask(`${path}/recommendations?n=${PICKS}&explain=true`),
    ask(`${path}/people?n=${PEOPLE}&explain=true`),
  ]);
  const name = heading(html("bdi", {}, id));
  const items = ranked(picks.items, itemName, whyItem);
  const advice = section("Picks", "ranking", items, "Nothing to recommend yet.");
  if (picks.partition === null) {
    return [name, quiet("No user has this id. A newcomer gets what is popular."), ...advice];
  }
  const { links, ratings } = await ask(path);
  const home = partitionButton(picks.partition, `Partition ${picks.partition}`);
  return [
    html("div", { class: "heading" }, name, home),
    quiet(`${counted(links, "link")} · ${whole(ratings)} rated or visited`),
    ...advice,
    ...section("People they may know", "ranking", ranked(people, personName, whyPerson), "Nobody yet."),
  ];
}
