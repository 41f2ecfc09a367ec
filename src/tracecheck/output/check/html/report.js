"use strict";

function setUpFilters(list) {
  const [filters, rule, verdict, search, count, more] = ["filters", "rule", "verdict", "search", "count", "more"].map(
    (id) => document.getElementById(id),
  );
  const pageSize = Number(list.dataset.page);
  const runs = Array.from(list.children, (element) => ({ element, findings: null, text: null }));
  const findingsOf = (run) => (run.findings ??= Array.from(run.element.querySelector(".findings").children));
  const textOf = (run) => (run.text ??= run.element.textContent.toLowerCase());
  const figure = (number) => number.toLocaleString("en-US");
  let matching = runs;
  let shown = runs.slice(0, pageSize);

  function chooser() {
    const [wantedRule, wantedVerdict] = [rule.value, verdict.value];
    return ({ dataset }) => (!wantedRule || dataset.rule === wantedRule) && dataset.is.includes(wantedVerdict);
  }

  function show(limit) {
    const isChosen = chooser();
    for (const run of shown) run.element.hidden = true;
    shown = matching.slice(0, limit);
    for (const run of shown) {
      run.element.hidden = false;
      for (const finding of findingsOf(run)) finding.hidden = !isChosen(finding);
    }
    more.hidden = shown.length === matching.length;
    count.textContent =
      `${figure(matching.length)} of ${figure(runs.length)} ${runs.length === 1 ? "run" : "runs"}` +
      (more.hidden ? "" : `, first ${figure(shown.length)} shown`);
  }

  function filter() {
    const isChosen = chooser();
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    matching = runs;
    if (rule.value || verdict.value) matching = matching.filter((run) => findingsOf(run).some(isChosen));
    for (const word of words) matching = matching.filter((run) => textOf(run).includes(word));
    show(pageSize);
  }

  filters.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const next = matching[shown.length];
    show(shown.length + 4 * pageSize);
    next.element.firstElementChild.focus();
  });
  for (const link of document.querySelectorAll("[data-pick]")) {
    link.addEventListener("click", () => {
      rule.value = link.dataset.pick;
      verdict.value = search.value = "";
      filter();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  // Going back to the page restores the fields without an input event.
  window.addEventListener("pageshow", filter);
  filters.hidden = false;
  filter();
}

const list = document.getElementById("list");
if (list) setUpFilters(list);
