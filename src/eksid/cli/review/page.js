const FEW = 5; // items that a list shows before its fold
const OPEN = 10; // findings that start open
const PATHS_PER_TREE = 8; // so that a tree fits on a printed page
const BOXES_ACROSS = 5; // a longer path is drawn downwards

const labels = new Map(data.clusters.map((cluster) => [cluster.id, cluster.label]));
const labelOf = (id) => labels.get(id) ?? id;
const clustersOf = (item) => data.places[item.clusters];
const textOfPath = (steps) => steps.map((step) => step.name).join("\n");
const searchable = new Map(
  data.findings.map((each) => {
    const parts = [each.code, each.summary, each.fix, each.principals, each.evidence, each.paths.map(textOfPath)];
    return [each, [...parts.flat(), ...clustersOf(each)].join("\n").toLowerCase()];
  }),
);

// What the filters ask for. `whole` is true while the page is drawn for print, with nothing folded.
let view;

// The content is built when the fold first opens, which keeps a large review quick.
function fold(summary, build, open) {
  const details = element("details", { open }, element("summary", {}, ...summary));
  const fill = () => details.append(build());
  if (open) fill();
  else details.addEventListener("toggle", fill, { once: true });
  return details;
}

// Items that the filters name come first, so that a fold does not hide why a finding matched.
function folded(items, noun, draw, wanted) {
  if (view.whole) return draw(items);
  const { true: first = [], false: others = [] } = Object.groupBy(items, wanted);
  const sorted = [...first, ...others];
  if (sorted.length <= FEW + 1) return draw(sorted);
  const more = fold([count(sorted.length - FEW, `more ${noun}`)], () => draw(sorted.slice(FEW)), false);
  return element("div", {}, draw(sorted.slice(0, FEW)), more);
}

function isSought(text) {
  return view.words.some((word) => text.toLowerCase().includes(word));
}

function list(items, className, draw) {
  return element("ul", { className }, ...items.map((item) => element("li", {}, ...draw(item))));
}

// Returns the account and the resource of an ARN. Anything else is all resource.
function splitArn(arn) {
  const [, account = "", resource = arn] = arn.match(/^arn:[^:]*:[^:]*:[^:]*:([^:]*):(.*)/) ?? [];
  return [account, resource];
}

function principalList(arns) {
  const draw = (arn) => {
    const [, resource] = splitArn(arn);
    return [element("span", { className: "faint" }, arn.slice(0, arn.length - resource.length)), resource];
  };
  return folded(arns, "principal", (some) => list(some, "arns", draw), isSought);
}

function clusterList(ids) {
  const draw = (some) => element("div", { title: some.join("\n") }, some.map(labelOf).join(", "));
  return folded(ids, "cluster", draw, (id) => isSought(id) || (view.where !== "" && isWhere(id)));
}

function isWhere(id) {
  return id.toLowerCase().includes(view.where);
}

function box(className, kind, name, ...notes) {
  const breakable = name.split(/(?<=\/)/).flatMap((part) => [part, element("wbr", {})]);
  const parts = [element("small", {}, kind), element("b", {}, ...breakable), ...notes];
  return element("div", { className: `box ${className}` }, ...parts);
}

// A step says where it holds, unless the step before it has said so.
function stepBox(step, before, finding) {
  const [account, resource] = splitArn(step.name);
  const kind = { access: "Has access", request: "May request", "service-account": "Service account", role: `Role in ${account}` };
  const notes = [];
  const ids = clustersOf(step);
  if (ids.length && step.clusters !== before?.clusters) {
    const above = step.clusters === finding.clusters && ids.length > FEW;
    notes.push(element("div", { className: "where" }, above ? `on the ${ids.length} clusters above` : clusterList(ids)));
  }
  if (!step.certain) notes.push(element("em", {}, "uncertain"));
  return box(step.kind, kind[step.kind], resource, ...notes);
}

// Paths that begin alike share their boxes. All that follows an uncertain step is uncertain too.
function branches(paths, finding, before) {
  const byFirst = Map.groupBy(paths.filter((steps) => steps.length), ([step]) => JSON.stringify(step));
  const items = [...byFirst.values()].map((alike) => {
    const [[step]] = alike;
    const rest = branches(alike.map((steps) => steps.slice(1)), finding, step);
    return element("li", { className: step.certain ? "" : "uncertain" }, stepBox(step, before, finding), ...rest);
  });
  return items.length ? [element("ul", {}, ...items)] : [];
}

function trees(paths, finding) {
  const { principals } = finding;
  const who = principals.length === 1 ? splitArn(principals[0])[1] : `Each of the ${principals.length} above`;
  const links = paths.reduce((most, steps) => Math.max(most, steps.length), 0);
  const className = links < BOXES_ACROSS ? "tree" : "tree deep";
  const groups = Map.groupBy(paths, (_, index) => Math.floor(index / PATHS_PER_TREE));
  const tree = (group) => element("div", { className }, box("start", "Principal", who), ...branches(group, finding));
  const drawn = element("div", {}, ...[...groups.values()].map(tree));
  drawn.style.setProperty("--links", links);
  return drawn;
}

function pathList(finding) {
  const wanted = (steps) =>
    isSought(textOfPath(steps)) || (view.where !== "" && steps.some((step) => clustersOf(step).some(isWhere)));
  const drawn = folded(finding.paths, "path", (some) => trees(some, finding), wanted);
  if (finding.paths.every((steps) => steps.every((step) => step.certain))) return drawn;
  const key = "A dashed link rests on something that eksid cannot see, such as the cluster's own RBAC.";
  return element("div", {}, drawn, element("p", { className: "key" }, key));
}

function facts(finding) {
  const lines = (some) => list(some, "lines", (line) => [line]);
  const rows = [
    ["Principals", finding.principals, principalList],
    ["Clusters", clustersOf(finding), clusterList],
    ["Paths", finding.paths, () => pathList(finding)],
    ["Evidence", finding.evidence, (all) => folded(all, "line", lines, isSought)],
    ["Fix", finding.fix, (fix) => fix],
  ];
  const row = ([name, value, draw]) =>
    element("div", { className: name.toLowerCase() }, element("dt", {}, name), element("dd", {}, draw(value)));
  return element("dl", {}, ...rows.filter(([, value]) => value.length).map(row));
}

// Many findings have the same summary, so a closed one also says whom it is about.
function whoIn({ principals }) {
  if (!principals.length) return "";
  const [, first] = splitArn(principals.find(isSought) ?? principals[0]);
  return principals.length === 1 ? first : `${first} and ${principals.length - 1} more`;
}

function card(finding, index) {
  const doubt = finding.certain ? [] : [element("em", {}, "uncertain")];
  const badge = element("span", { className: "badge" }, finding.severity);
  const who = element("span", { className: "who faint" }, whoIn(finding));
  const heading = [badge, element("h2", {}, finding.summary), ...doubt, who, element("code", {}, finding.code)];
  const details = fold(heading, () => facts(finding), view.whole || index < OPEN);
  details.className = `finding ${finding.severity}`;
  return details;
}

function matching() {
  return data.findings.filter(
    (finding) =>
      view.severities.includes(finding.severity) &&
      (!view.code || finding.code === view.code) &&
      (!view.where || clustersOf(finding).some(isWhere)) &&
      view.words.every((word) => searchable.get(finding).includes(word)),
  );
}

function cards(findings) {
  if (findings.length) return findings.map(card);
  const none = data.failures.length ? "No findings in what could be read." : "No findings.";
  return [element("p", { className: "empty" }, data.findings.length ? "Nothing matches." : none)];
}

function render() {
  view = {
    severities: data.severities.filter((severity) => byId(severity).checked),
    words: typed("words").split(/\s+/).filter(Boolean),
    where: typed("cluster"),
    code: byId("code").value,
    whole: false,
  };
  const findings = matching();
  byId("findings").replaceChildren(...cards(findings));
  const filters = [
    view.severities.length < data.severities.length && `severity ${view.severities.join(" or ") || "none"}`,
    view.words.length && `search "${view.words.join(" ")}"`,
    view.where && `cluster "${view.where}"`,
    view.code && `code ${view.code}`,
  ].filter(Boolean);
  const all = count(data.findings.length, "finding");
  byId("summary").value = filters.length ? `${findings.length} of ${all}` : all;
  byId("filtered").hidden = !filters.length;
  byId("filtered").textContent = `A filter is on, and leaves ${findings.length} of ${all}: ${filters.join("; ")}.`;
}

function showFilters() {
  for (const severity of data.severities) {
    const number = data.findings.filter((finding) => finding.severity === severity).length;
    const input = element("input", { id: severity, type: "checkbox", checked: true });
    byId("severities").append(element("label", { className: severity }, input, element("b", {}, number), ` ${severity}`));
  }
  for (const [code, findings] of Map.groupBy(data.findings, (finding) => finding.code)) {
    byId("code").append(new Option(`${code} (${findings.length})`, code));
  }
}

function showGaps() {
  byId("gaps").hidden = !data.failures.length;
  byId("failures").append(...data.failures.map((failure) => element("li", {}, failure)));
  const read = data.clusters.filter((cluster) => cluster.read).length;
  const all = count(data.clusters.length, "cluster");
  byId("taken").append(`. ${read < data.clusters.length ? `${read} of ${all}` : all} read.`);
}

function scope() {
  const name = (cluster) => [cluster.read ? cluster.id : `${cluster.id} (not read)`];
  const summary = `${count(data.clusters.length, "cluster")} in this review`;
  return fold([summary], () => list(data.clusters, "scope", name), view.whole);
}

// Paper gets a copy of its own, so printing leaves the reader's folds as they were.
addEventListener("beforeprint", () => {
  view.whole = true;
  byId("printed").replaceChildren(...cards(matching()), scope());
  view.whole = false;
});
addEventListener("afterprint", () => byId("printed").replaceChildren());
byId("filters").addEventListener("input", render);
showFilters();
showGaps();
render();
byId("scope").append(scope());
