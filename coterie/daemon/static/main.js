// Keeps the page up to date, and follows the person's choices. Those live in the address's
// fragment, so that Back works and a view can be bookmarked.

import { ask, hasKey, keepKey } from "./api.js";
import { byId, counted, html, update } from "./elements.js";
import { PartitionMap } from "./map.js";
import { heading, partitionPanel, quiet, userPanel } from "./panels.js";
import { showVitals } from "./vitals.js";

const STATS_EVERY_MS = 1000;
const DETAILS_EVERY_MS = 2000;
const STATES = { live: "Live", offline: "Offline", locked: "Locked" };

const map = new PartitionMap();
const latestRequest = {};
let atlas = { partitions: [], borders: [] };
let firstShown = null;

const chosen = () => new URLSearchParams(location.hash.slice(1));

function choose(name, value) {
  const choices = chosen();
  choices.set(name, value);
  location.hash = choices;
  byId(name).scrollIntoView({ block: "nearest" });
}

// With no choice, or one that has since been merged away, the largest is shown and then kept.
function currentPartition() {
  const mapped = (id) => atlas.partitions.some((region) => region.id === id);
  const asked = Number.parseInt(chosen().get("partition"));
  if (mapped(asked) || (atlas.omitted && asked >= 0)) return asked;
  if (!mapped(firstShown)) firstShown = atlas.partitions[0]?.id ?? null;
  return firstShown;
}

// A slow answer must not replace the answer to a later choice.
async function fill(panel, content) {
  const request = (latestRequest[panel] = Promise.resolve(content).catch((error) => {
    const passing = error.status === 0 || error.status === 401;
    return passing ? null : [heading("No answer"), quiet(error.message)];
  }));
  const children = await request;
  if (children && latestRequest[panel] === request) update(byId(panel), ...children);
}

// Until someone is chosen, the partition's best-connected member serves as an example.
async function currentUserPanel(partition) {
  const asked = chosen().get("user");
  if (asked) return userPanel(asked);
  if (partition === null) return [heading("User"), quiet("Their picks and reasons will show here.")];
  const { members } = await ask(`partitions/${partition}/members?n=1`);
  return userPanel(members[0]);
}

function showChoices() {
  const partition = currentPartition();
  map.select(partition);
  byId("choose").value = partition;
  const noPartition = [heading("Partition"), quiet("Its favourites and members will show here.")];
  return Promise.all([
    fill("partition", partition === null ? noPartition : partitionPanel(partition, atlas)),
    fill("user", currentUserPanel(partition)),
  ]);
}

async function showDetails() {
  const latest = await ask("map");
  if (JSON.stringify(latest) !== JSON.stringify(atlas)) {
    atlas = latest;
    document.body.classList.toggle("empty", !atlas.partitions.length);
    map.show(atlas);
    const option = ({ id, users }) => html("option", { value: id }, `${id} · ${counted(users, "user")}`);
    update(byId("choose"), ...atlas.partitions.toSorted((a, b) => a.id - b.id).map(option));
  }
  await showChoices();
}

function setState(state, trouble = "") {
  if (document.body.dataset.state !== state) byId("status").textContent = STATES[state];
  document.body.dataset.state = state;
  if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
}

async function showStats() {
  showVitals(await ask("stats"));
  setState("live");
}

function showFailure(error) {
  if (error.status === undefined) return reportError(error);
  if (error.status !== 401) return setState("offline", `${error.message} Trying again…`);
  setState("locked");
  byId("refusal").textContent = hasKey() ? "The daemon refused that key." : "";
  byId("key").select();
}

// Nothing is asked of the daemon while the page is hidden or waits for a key.
async function repeat(work, pause) {
  if (!document.hidden && document.body.dataset.state !== "locked") await work().catch(showFailure);
  setTimeout(repeat, pause, work, pause);
}

document.onclick = (event) => {
  for (const name of ["user", "partition"]) {
    const target = event.target.closest(`[data-${name}]`);
    if (target) choose(name, target.dataset[name]);
  }
};
byId("choose").onchange = (event) => choose("partition", event.target.value);
byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  choose("user", byId("lookup-id").value.trim());
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  keepKey(byId("key").value.trim());
  showStats().then(showDetails).catch(showFailure);
};
window.onhashchange = showChoices;

const address = new URL(".", location).href.replace(/\/$/, "");
byId("first-command").textContent = `coterie ingest ${address} my-events.txt`;
repeat(showStats, STATS_EVERY_MS);
repeat(showDetails, DETAILS_EVERY_MS);
