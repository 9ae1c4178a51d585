// Everyday data work, of as many kinds as models write. The compiler favours what runs here, so
// keep it varied, and unlike any one benchmark.

let seed = 1;
const below = (limit) => ((seed = (Math.imul(seed, 48271) + 11) & 0x3fffffff) >> 6) % limit;
const oneOf = (choices) => choices[below(choices.length)];
const WORDS = "deploy cache retry flaky invoice customer timeout schema café naïve 東京 queue".split(" ");
const sentence = (length) => Array.from({ length }, () => oneOf(WORDS)).join(" ");

function tickets(count) {
  const made = [];
  for (let number = 1; number <= count; number++) {
    made.push({
      number,
      title: sentence(2 + below(6)),
      state: oneOf(["open", "closed", "closed"]),
      author: { login: `user-${below(150)}`, isBot: below(20) === 0 },
      labels: WORDS.filter(() => below(6) === 0),
      hours: below(4000) / 16,
      closedAt: below(3) ? new Date(1.7e12 + below(1e9) * 30).toISOString() : null,
    });
  }
  return made;
}

const work = {
  tally() {
    const byLabel = {};
    const all = tickets(3000);
    for (const ticket of all) {
      if (ticket.author.isBot || ticket.state !== "closed") continue;
      for (const label of ticket.labels) {
        byLabel[label] ??= { count: 0, hours: 0, people: new Set() };
        byLabel[label].count++;
        byLabel[label].hours += ticket.hours;
        byLabel[label].people.add(ticket.author.login);
      }
    }
    const months = Object.groupBy(all, (ticket) => ticket.closedAt?.slice(0, 7) ?? "never");
    const lines = Object.entries(byLabel).map(
      ([label, { count, hours, people }]) =>
        `${label.padEnd(10)} ${(hours / count).toFixed(1)} ${people.size}`,
    );
    return lines.length + Object.keys(months).length;
  },

  reshape() {
    const defaults = { priority: "normal", assignee: null };
    const flat = tickets(2500).map(({ author, labels, ...rest }) => ({
      ...defaults,
      ...rest,
      login: author.login,
      tags: [...labels, "seen"],
    }));
    const picked = flat.map((row) =>
      Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)),
    );
    const tags = picked.flatMap((row) => row.tags);
    return new Set(tags).size + picked.findIndex((row) => row.tags.includes("queue"));
  },

  serialise() {
    const pages = Array.from({ length: 20 }, (_, page) => ({ page, items: tickets(100) }));
    let bytes = 0;
    for (const page of pages) {
      const { items } = JSON.parse(JSON.stringify(page));
      bytes += JSON.stringify(items.slice(0, 10), null, 2).length;
      bytes += JSON.parse(JSON.stringify(items.map((item) => item.hours))).length;
    }
    return bytes;
  },

  rank() {
    const all = tickets(3000);
    const slowest = all.toSorted((left, right) => right.hours - left.hours);
    all.sort((left, right) => (left.title < right.title ? -1 : left.title > right.title ? 1 : 0));
    const logins = [...new Set(all.map((ticket) => ticket.author.login))].sort();
    const hours = all.map((ticket) => ticket.hours).sort((left, right) => left - right);
    return slowest[0].number + logins.length + Math.round(hours[hours.length >> 1]);
  },

  table() {
    let text = "sku;name;price;stock\n";
    for (let row = 0; row < 4000; row++) {
      text += ["A" + below(1e5), ` ${sentence(2)} `, below(1e4) / 100, below(90)].join(";") + "\n";
    }
    const [head, ...rows] = text.trim().split("\n");
    const names = head.split(";");
    let worth = 0;
    rows.forEach((row) => {
      const item = {};
      row.split(";").forEach((field, column) => (item[names[column]] = field.trim()));
      if (item.name.toUpperCase().startsWith("C")) return;
      worth += parseFloat(item.price) * parseInt(item.stock, 10);
    });
    return Math.floor(worth);
  },

  extract() {
    const notes = Array.from(
      { length: 1500 },
      () => `${sentence(5)}, see #${below(900)} and https://example.com/v${below(4)}/${oneOf(WORDS)}`,
    );
    const counts = new Map();
    let found = 0;
    for (const note of notes) {
      for (const link of note.matchAll(/https?:\/\/(?<host>[^/]+)\/v(\d)/g)) {
        found += link.groups.host.length;
      }
      if (/flaky|timeout/i.test(note)) found += +(/#([0-9]+)\b/.exec(note)?.[1] ?? 0);
      for (const word of note.replace(/[^\p{L}]+/gu, " ").split(/\s+/)) {
        counts.set(word, (counts.get(word) || 0) + 1);
      }
      found += note.replaceAll("cache", "store").indexOf("store") + Number(note.includes("queue"));
    }
    return found + counts.size;
  },

  graph() {
    class Task {
      needs = [];
      constructor(id) {
        this.id = id;
      }
      get isLeaf() {
        return this.needs.length === 0;
      }
    }
    const tasks = new Map();
    for (let id = 0; id < 8000; id++) {
      const task = new Task(id);
      for (let left = id && below(4); left > 0; left--) task.needs.push(tasks.get(below(id)));
      tasks.set(id, task);
    }
    const depths = new Map();
    const depthOf = (task) => {
      if (!depths.has(task)) {
        depths.set(task, task.isLeaf ? 0 : 1 + Math.max(...task.needs.map(depthOf)));
      }
      return depths.get(task);
    };
    function* deep() {
      for (const [id, task] of tasks) if (depthOf(task) > 3) yield id;
    }
    return [...deep()].length;
  },

  arithmetic() {
    const series = Array.from({ length: 20000 }, (_, day) => 50 * Math.sin(day / 30) + below(9));
    const mean = series.reduce((sum, value) => sum + value, 0) / series.length;
    const spread = Math.sqrt(series.reduce((sum, value) => sum + (value - mean) ** 2, 0));
    const [from, to] = [sentence(30), sentence(30)];
    let costs = [...Array(to.length + 1).keys()];
    for (let row = 0; row < from.length; row++) {
      const next = [row + 1];
      for (let column = 0; column < to.length; column++) {
        const swap = costs[column] + (from[row] === to[column] ? 0 : 1);
        next.push(Math.min(swap, costs[column + 1] + 1, next[column] + 1));
      }
      costs = next;
    }
    return Math.round(spread) + costs.at(-1);
  },

  async promises() {
    const fetchOne = async (id) => {
      if (id % 50 === 0) throw new Error(`no item ${id}`);
      return { id, ok: true };
    };
    let good = 0;
    for (let batch = 0; batch < 300; batch++) {
      const ids = Array.from({ length: 20 }, (_, offset) => batch * 20 + offset);
      const outcomes = await Promise.allSettled(ids.map(fetchOne));
      good += outcomes.filter((outcome) => outcome.status === "fulfilled").length;
    }
    return good;
  },
};

(async () => {
  for (let round = 0; round < 5; round++) {
    for (const job of Object.values(work)) await job();
  }
})();
