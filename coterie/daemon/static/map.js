// The map: a disc for each partition and a line for each border, with zooming and dragging.

import { byId, counted, percent, setAttributes, svg, tinted, whole } from "./elements.js";
import { Layout } from "./layout.js";

const CROWD = 60; // with more partitions, hues tell nothing apart and lines hide the discs
const MARGIN = 14;
const LARGEST_SCALE = 72; // pixels in the radius of a mean disc
const MOST_STRETCH = 1.7;
const MOST_ZOOM = 8;
const FRAME_BUDGET_MS = 30;
const STEPS_A_FRAME = matchMedia("(prefers-reduced-motion)").matches ? Infinity : 4;

export const insideShare = (region) =>
  (2 * region.inner_links) / (2 * region.inner_links + region.outer_links || 1);

export class PartitionMap {
  #map = byId("map");
  #layout = new Layout();
  #shapes = new Map();
  #lines = [];
  #atlas = { partitions: [], borders: [], omitted: 0 };
  #selected = null;
  #zoom = 1;
  #focus = { x: 0, y: 0 }; // the point in the middle of the frame, in pixels at zoom 1
  #frame = 0;

  constructor() {
    new ResizeObserver(() => this.#redraw()).observe(this.#map);
    byId("zoom-in").onclick = () => this.#zoomTo(this.#zoom * 2);
    byId("zoom-out").onclick = () => this.#zoomTo(this.#zoom / 2);
    this.#listenForDrags();
    this.#zoomTo(1);
  }

  show(atlas) {
    const { partitions, borders, omitted } = (this.#atlas = atlas);
    const crowded = partitions.length > CROWD;
    document.body.classList.toggle("crowded", crowded);
    this.#layout.set(partitions, borders, crowded ? 0.4 : 0.8);
    const shares = partitions.map(insideShare);
    const [least, most] = [Math.min(...shares), Math.max(...shares)];
    this.#makeDiscs(least, most);
    this.#makeLines();
    byId("map-title").textContent = omitted
      ? `The ${whole(partitions.length)} largest of ${whole(partitions.length + omitted)} partitions`
      : counted(partitions.length, "partition");
    byId("legend").textContent = crowded
      ? `Area is users. Links kept inside go from ${percent(least)} (orange) to ${percent(most)} (blue).`
      : "A disc's area is its users. A thicker line is more links between two partitions.";
  }

  select(partition) {
    if (partition === this.#selected) return;
    this.#selected = partition;
    this.#makeLines();
    this.#zoomTo(this.#zoom);
  }

  // Discs last from one update to the next, so that a click or a tooltip is never cut short.
  #makeDiscs(least, most) {
    for (const [id, shape] of this.#shapes) {
      if (!this.#layout.discs.has(id) && this.#shapes.delete(id)) shape.remove();
    }
    for (const region of this.#atlas.partitions) {
      if (!this.#shapes.has(region.id)) this.#shapes.set(region.id, makeDisc(region.id));
      const [shape, inside] = [this.#shapes.get(region.id), insideShare(region)];
      const [tooltip, , , size] = shape.children;
      size.textContent = counted(region.users, "user");
      tooltip.textContent = `Partition ${region.id}: ${size.textContent}, ${percent(inside)} of links inside`;
      shape.style.setProperty("--inside", ((inside - least) / (most - least || 1)).toFixed(2));
    }
  }

  #makeLines() {
    const { partitions, borders } = this.#atlas;
    const crowded = partitions.length > CROWD;
    const [joined, near] = [new Set(), new Set()];
    this.#lines = [];
    for (const { first, second, links } of borders) {
      const chosen = first === this.#selected || second === this.#selected;
      if (chosen) near.add(first).add(second);
      if (crowded && !chosen && joined.has(first) && joined.has(second)) continue;
      joined.add(first).add(second);
      const width = 0.75 + (crowded ? 1.5 : 8) * (links / borders[0].links);
      const line = svg("line", { "stroke-width": width, class: chosen ? "chosen" : "" });
      this.#lines.push({ line, first, second });
    }
    byId("borders").replaceChildren(...this.#lines.map(({ line }) => line));
    for (const [id, shape] of this.#shapes) {
      shape.classList.toggle("selected", id === this.#selected);
      shape.classList.toggle("near", near.has(id));
    }
    this.#redraw();
  }

  #redraw() {
    this.#map.setAttribute("aria-busy", true);
    this.#frame ||= requestAnimationFrame(() => {
      const deadline = performance.now() + FRAME_BUDGET_MS;
      for (let step = 0; step < STEPS_A_FRAME && !this.#layout.settled; step++) {
        this.#layout.step();
        if (performance.now() > deadline) break;
      }
      this.#frame = 0;
      this.#draw();
      this.#map.setAttribute("aria-busy", false);
      if (!this.#layout.settled) this.#redraw();
    });
  }

  #draw() {
    const { width, height } = this.#map.getBoundingClientRect();
    if (!this.#shapes.size || !width) return;
    const [focus, zoom] = [this.#focus, this.#zoom];
    const reach = (1 - 1 / zoom) / 2;
    focus.x = Math.max(-width * reach, Math.min(width * reach, focus.x));
    focus.y = Math.max(-height * reach, Math.min(height * reach, focus.y));
    const corner = [focus.x * zoom - width / 2, focus.y * zoom - height / 2];
    this.#map.setAttribute("viewBox", [...corner, width, height].join(" "));
    const places = this.#places(zoom);
    for (const [id, shape] of this.#shapes) {
      const { x, y, radius } = places.get(id);
      shape.setAttribute("transform", `translate(${x} ${y})`);
      shape.children[1].setAttribute("r", radius);
      shape.dataset.room = radius > 31 ? "size" : radius > 3 + 3.2 * `${id}`.length ? "id" : "none";
    }
    for (const { line, first, second } of this.#lines) {
      const [from, to] = [places.get(first), places.get(second)];
      setAttributes(line, { x1: from.x, y1: from.y, x2: to.x, y2: to.y });
    }
  }

  // Each disc in pixels from the middle. Spare room along one side spreads them out along it.
  #places(zoom) {
    const { width, height } = this.#map.getBoundingClientRect();
    const discs = [...this.#layout.discs.values()];
    const [across, down] = [fit(discs, "x", width), fit(discs, "y", height)];
    const scale = Math.min(across.scale, down.scale, LARGEST_SCALE);
    const along = (axis, at) => (at - axis.middle) * Math.min(axis.scale, scale * MOST_STRETCH) * zoom;
    const place = ({ x, y, radius }) => ({
      x: along(across, x),
      y: along(down, y),
      radius: radius * scale * zoom,
    });
    return new Map([...this.#layout.discs].map(([id, disc]) => [id, place(disc)]));
  }

  #zoomTo(zoom) {
    this.#zoom = zoom;
    this.#focus = this.#places(1).get(this.#selected) ?? this.#focus;
    this.#map.classList.toggle("zoomed", zoom > 1);
    byId("zoom-out").disabled = zoom <= 1;
    byId("zoom-in").disabled = zoom >= MOST_ZOOM;
    this.#redraw();
  }

  #listenForDrags() {
    let [last, travelled] = [null, 0];
    this.#map.onpointerdown = (event) => ([last, travelled] = [event, 0]);
    this.#map.onpointermove = (event) => {
      if (!event.buttons || !last || this.#zoom === 1) return;
      const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
      this.#focus.x -= x / this.#zoom;
      this.#focus.y -= y / this.#zoom;
      [last, travelled] = [event, travelled + Math.hypot(x, y)];
      this.#redraw();
    };
    // The end of a drag is no choice of the disc that it ends on.
    this.#map.onclick = (event) => travelled > 5 && event.stopPropagation();
  }
}

function makeDisc(id) {
  const labels = [svg("text", { class: "id" }, id), svg("text", { class: "size" })];
  const shape = svg("g", { "data-partition": id }, svg("title", {}), svg("circle", {}), ...labels);
  return byId("regions").appendChild(tinted(shape, id));
}

function fit(discs, axis, pixels) {
  const low = Math.min(...discs.map((disc) => disc[axis] - disc.radius));
  const high = Math.max(...discs.map((disc) => disc[axis] + disc.radius));
  return { middle: (low + high) / 2, scale: (pixels - 2 * MARGIN) / (high - low) };
}
