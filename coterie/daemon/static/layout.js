// Placing discs so that linked ones lie close and none overlap. The mean disc has radius 1.

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const SMALLEST_RADIUS = 0.3;
const COOLING = 0.975;
const COLD = 0.004;
const REPULSION = 0.5; // for each unit of the gap between discs
const GRAVITY = 0.03;
const FRICTION = 0.6;

export class Layout {
  discs = new Map(); // by partition
  #springs = [];
  #heat = 0;
  #gap = 0;

  get settled() {
    return this.#heat < COLD;
  }

  // Discs that were there before keep their places, so that the picture moves and never jumps.
  set(regions, borders, gap) {
    const before = this.discs;
    const mean = regions.reduce((sum, region) => sum + region.users, 0) / regions.length;
    let change = 0;
    this.discs = new Map();
    regions.forEach((region, rank) => {
      const disc = before.get(region.id) ?? onSpiral(rank);
      const radius = Math.max(SMALLEST_RADIUS, Math.sqrt(region.users / mean));
      change += Math.abs(radius - disc.radius) / regions.length;
      this.discs.set(region.id, Object.assign(disc, { radius, pull: 0 }));
    });
    this.#springs = borders.map(({ first, second, links }) => {
      const ends = [this.discs.get(first), this.discs.get(second)];
      for (const disc of ends) disc.pull += links;
      return [...ends, links];
    });
    this.#gap = gap;
    this.#heat = Math.min(1, Math.max(this.#heat, 2 * change));
  }

  step() {
    const discs = [...this.discs.values()];
    for (const spring of this.#springs) this.#attract(...spring);
    for (let first = 0; first < discs.length; first++) {
      for (let second = 0; second < first; second++) this.#repel(discs[first], discs[second]);
    }
    for (const disc of discs) {
      disc.x += disc.speedX = (disc.speedX - disc.x * GRAVITY * this.#heat) * FRICTION;
      disc.y += disc.speedY = (disc.speedY - disc.y * GRAVITY * this.#heat * 1.6) * FRICTION;
    }
    this.#heat *= COOLING;
  }

  #attract(first, second, links) {
    const [x, y] = [second.x - first.x, second.y - first.y];
    const distance = Math.sqrt(x * x + y * y) || 1;
    const stretch = distance - first.radius - second.radius - this.#gap;
    const strength = (0.5 * links) / Math.max(first.pull, second.pull);
    push(first, second, x, y, (-strength * this.#heat * stretch) / distance);
  }

  // Overlap is undone at full strength however cold the layout is.
  #repel(first, second) {
    const x = second.x - first.x || 1e-3;
    const y = second.y - first.y;
    const square = x * x + y * y;
    const room = first.radius + second.radius + this.#gap;
    const overlap = square < room * room ? 0.5 * (room / Math.sqrt(square) - 1) : 0;
    push(first, second, x, y, overlap + (REPULSION * this.#gap * this.#heat) / (square + 1));
  }
}

function onSpiral(rank) {
  const [distance, angle] = [2 * Math.sqrt(rank + 0.5), rank * GOLDEN_ANGLE];
  const [x, y] = [distance * Math.cos(angle), distance * Math.sin(angle)];
  return { x, y, speedX: 0, speedY: 0, radius: 0, pull: 0 };
}

function push(first, second, x, y, force) {
  first.speedX -= x * force;
  first.speedY -= y * force;
  second.speedX += x * force;
  second.speedY += y * force;
}
