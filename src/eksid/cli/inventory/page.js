// A cell shows each of these that it holds, in this order.
const MARKS = {
  "cluster-admin": ["C", "cluster admin"],
  admin: ["A", "admin"],
  edit: ["E", "edit"],
  policy: ["O", "other policy"],
  view: ["V", "view"],
  rbac: ["R", "group, username, node or other"],
  "pod-identity": ["P", "Pod Identity"],
  irsa: ["I", "IRSA"],
  dead: ["\u00d7", "dead"],
};
const forPods = (way) => ["pod-identity", "irsa"].includes(way.kind);
const SHOW = {
  all: () => true,
  "cluster-admin": (way) => markOf(way) === "cluster-admin",
  "pod-identity": forPods,
  ours: (way) => way.owner === "eksid",
  others: (way) => way.owner !== "eksid",
  dead: (way) => way.dead,
};
const OWNERS = { eksid: "managed by eksid", "add-on": "an add-on's", aws: "an AWS service's", other: "not managed by eksid" };

function markOf(way) {
  if (way.dead) return "dead";
  if (way.kind !== "access") return forPods(way) ? way.kind : "rbac";
  const policy = way.subject.split("@")[0];
  if (policy === "cluster-admin") return way.namespace === "*" ? policy : "admin";
  return ["admin", "edit", "view"].includes(policy) ? policy : "policy";
}

// Only * is special. A regular expression could backtrack for ever on a scope with many.
function matches(pattern, text) {
  const [first, ...rest] = pattern.split("*");
  if (!rest.length) return pattern === text;
  const last = rest.pop();
  let position = first.length;
  for (const part of rest) {
    position = text.indexOf(part, position);
    if (position < 0) return false;
    position += part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && position <= text.length - last.length;
}

function showDetails(principal, cluster, ways) {
  const items = ways.map((way) =>
    element(
      "li",
      {},
      element("b", {}, `${way.kind} ${way.subject}`),
      ` (${OWNERS[way.owner]}${way.namespace ? "" : "; the cluster's RBAC decides what it reaches"})`,
      ...way.notes.map((note) => element("p", {}, note)),
    ),
  );
  const title = element("h2", {}, `${principal.arn} on ${cluster.id}`);
  byId("details").replaceChildren(title, element("ul", {}, ...items));
}

function mark(name, hollow) {
  return element("span", { className: `mark ${name}${hollow ? " others" : ""}` }, MARKS[name][0]);
}

function cell(principal, cluster, ways) {
  if (!ways) return element("td", { className: cluster.unread ? "unread" : "" });
  const byMark = Map.groupBy(ways, markOf);
  const held = Object.keys(MARKS).filter((name) => byMark.has(name));
  const marks = held.map((name) => mark(name, byMark.get(name).some(SHOW.others)));
  const title = ways.map((way) => `${way.dead ? "dead: " : ""}${way.kind} ${way.subject}`).join("\n");
  const onclick = (event) => {
    showDetails(principal, cluster, ways);
    // The details may have grown over it.
    event.target.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  return element("td", {}, element("button", { title, onclick }, ...marks));
}

function heading(cluster) {
  const note = cluster.unread ? " (unread)" : cluster.awsAuth ? " *" : "";
  const properties = { scope: "col", title: cluster.id, className: cluster.unread ? "unread" : "" };
  return element("th", properties, element("span", {}, cluster.label + note));
}

function render() {
  const [who, where, namespace] = ["principal", "cluster", "namespace"].map(typed);
  const shown = SHOW[byId("show").value];
  const reaches = (way) => !namespace || !way.namespace || matches(way.namespace, namespace);
  const columns = new Map(
    [...data.clusters.entries()].filter(([, cluster]) => cluster.id.toLowerCase().includes(where)),
  );
  const body = element("tbody", {});
  for (const principal of data.principals) {
    if (!principal.arn.toLowerCase().includes(who)) continue;
    const ways = principal.ways.filter((way) => columns.has(way.column) && shown(way) && reaches(way));
    if (!ways.length) continue;
    const byColumn = Map.groupBy(ways, (way) => way.column);
    const name = element("th", { scope: "row", title: principal.arn }, principal.label);
    const cells = [...columns].map(([index, cluster]) => cell(principal, cluster, byColumn.get(index)));
    body.append(element("tr", {}, name, ...cells));
  }
  const corner = element("th", { scope: "col" }, "Principal");
  const head = element("tr", {}, corner, ...[...columns.values()].map(heading));
  byId("matrix").replaceChildren(element("thead", {}, head), body);
  const rows = body.rows.length;
  byId("summary").value = `${count(rows, "principal")}, ${count(columns.size, "cluster")}`;
  const hint = rows ? "Choose a cell to see all that it holds, and who granted it." : "Nothing matches.";
  byId("details").replaceChildren(element("p", {}, hint));
}

function showGaps() {
  const awsAuth = data.clusters.filter((cluster) => cluster.awsAuth).map((cluster) => cluster.label);
  for (const failure of data.failures) {
    byId("gaps").append(element("p", { className: "failure" }, `Could not read ${failure}`));
  }
  for (const unknown of data.unknown ?? []) {
    byId("gaps").append(element("p", {}, `Not known: ${unknown}`));
  }
  if (awsAuth.length) {
    const text = `* aws-auth is also in force, and may let in others, on ${awsAuth.join(", ")}.`;
    byId("gaps").append(element("p", {}, text));
  }
}

function showLegend() {
  byId("legend").append(
    ...Object.entries(MARKS).map(([name, [, meaning]]) => element("li", {}, mark(name, false), meaning)),
    element("li", {}, mark("view", true), "hollow: not all managed by eksid"),
  );
}

function pointAtColumn(event) {
  const headings = byId("matrix").rows[0];
  headings.querySelector(".pointed")?.classList.remove("pointed");
  headings.cells[event.target.closest("td")?.cellIndex]?.classList.add("pointed");
}

byId("filters").addEventListener("input", render);
byId("matrix").addEventListener("mouseover", pointAtColumn);
byId("title").textContent = document.title;
showGaps();
showLegend();
render();
