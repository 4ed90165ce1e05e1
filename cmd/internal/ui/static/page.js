// Every page works without this script, but for local times, the badge "new" in lists, and the buttons that copy.
"use strict";

const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const date = { month: "short", day: "numeric" };
const timeFormats = {
  "": new Intl.DateTimeFormat(undefined, { ...date, ...clock }),
  clock: new Intl.DateTimeFormat(undefined, { ...clock, second: "2-digit" }),
  moment: new Intl.DateTimeFormat(undefined, { ...date, ...clock, second: "2-digit" }),
};

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    if (!isNaN(at)) {
      time.textContent = timeFormats[time.className].format(at);
    }
  }
}

// A tooltip ends in its time.
function showLocalTooltips() {
  const inZone = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z$/, (at) => timeFormats[""].format(new Date(at)));
  for (const run of document.querySelectorAll(".strip a")) {
    run.title = inZone(run.title);
    run.setAttribute("aria-label", run.title);
  }
  for (const bar of document.querySelectorAll(".chart title")) {
    bar.textContent = inZone(bar.textContent);
  }
}

function addCopyButton(command) {
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(command.querySelector("code").textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  command.append(button);
}

// fetchPage returns an empty page for one that could not be had.
async function fetchPage(address) {
  const text = await fetch(address).then((response) => (response.ok ? response.text() : ""), () => "");
  return new DOMParser().parseFromString(text, "text/html");
}

// The parts come one at a time, since each is a pass over the archive.
async function loadParts() {
  for (const part of document.querySelectorAll("[data-part]")) {
    const page = await fetchPage(part.dataset.part);
    part.replaceWith(...page.body.children);
  }
}

// useArrowKeys leaves one tab stop among some links, since one for each would bury all that follows.
function useArrowKeys(group, selector, start, keys) {
  for (const link of group.querySelectorAll(selector)) {
    link.tabIndex = link === start ? 0 : -1;
  }
  group.addEventListener("keydown", (event) => {
    const links = [...group.querySelectorAll(selector)];
    const index = links.indexOf(event.target);
    if (index >= 0 && event.key in keys) {
      event.preventDefault();
      links[index + keys[event.key]]?.focus();
    }
  });
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("main [role=search] [name=q]") ?? document.querySelector("[name=q]");
  if (event.key === "/" && search && !event.target.closest("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

showLocalTimes(document);
showLocalTooltips();
loadParts();
if (navigator.clipboard) {
  document.querySelectorAll(".command").forEach(addCopyButton);
}
for (const strip of document.querySelectorAll(".strip")) {
  useArrowKeys(strip, "a", strip.lastElementChild, { ArrowLeft: -1, ArrowRight: 1 });
}
for (const log of document.querySelectorAll(".log")) {
  const start = log.querySelector(".marked .number") ?? log.querySelector(".number");
  useArrowKeys(log, ".number, .more", start, { ArrowUp: -1, ArrowDown: 1 });
}
