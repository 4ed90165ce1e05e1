// The log of a pod's page. Without this script, each link loads its page, and a running log does not follow by itself.
"use strict";

const pane = document.querySelector(".pane");
const lines = pane?.firstElementChild;
const numberOf = (line) => Number(line.querySelector(".number").textContent);
const linkOf = (line) => new URL(line.querySelector(".number").href);
const allLines = () => [...lines.querySelectorAll(".line")];
const topOf = (line) => line.getBoundingClientRect().top - pane.getBoundingClientRect().top;
const countLines = (n) => (n === 1 ? "1 line" : `${n} lines`);
const isAtEnd = () => lines.getBoundingClientRect().bottom - pane.getBoundingClientRect().bottom < 30;

function scrollToLine(line, top = pane.clientHeight / 3) {
  pane.scrollTop += topOf(line) - top;
}

// prepare readies lines that are about to be shown.
function prepare(root) {
  showLocalTimes(root);
  for (const text of root.querySelectorAll(".line .text")) {
    if (isJSON(text.textContent)) {
      addOpener(text);
    }
  }
}

function isJSON(text) {
  try {
    return /^\s*[{[].*[\]}]\s*$/.test(text) && Object.keys(JSON.parse(text)).length > 0;
  } catch {
    return false;
  }
}

// indented moves no more than spaces, since a parser would round long numbers and drop repeated keys.
function indented(json) {
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.min(depth, 40));
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    switch (token) {
      case "{":
      case "[":
        depth++;
        return token + newline();
      case "}":
      case "]":
        depth--;
        return newline() + token;
      case ",":
        return token + newline();
      case ":":
        return ": ";
    }
    return token.trim();
  });
}

function addOpener(text) {
  const closed = [...text.childNodes];
  const opened = indented(text.textContent);
  const button = document.createElement("button");
  button.className = "open";
  button.tabIndex = -1;
  button.setAttribute("aria-label", "Show this line's JSON indented");
  const setOpen = (isOpen) => {
    button.textContent = isOpen ? "−" : "+";
    button.setAttribute("aria-expanded", isOpen);
    text.replaceChildren(...(isOpen ? [opened] : closed));
  };
  button.addEventListener("click", () => setOpen(button.getAttribute("aria-expanded") === "false"));
  setOpen(false);
  text.before(button);
}

// linesAt returns those of the page at an address, with its links to more in some directions.
async function linesAt(address, directions) {
  const page = await fetchPage(address + "&part=lines");
  prepare(page);
  return page.querySelectorAll(`.pane :is(.line, .missing, ${directions.map((rel) => `.more[rel=${rel}]`)})`);
}

// loadMore puts the lines that a link leads to in its place. If its page has none, that says why itself.
async function loadMore(link) {
  const shown = link.rel === "prev" ? allLines()[0] : allLines().at(-1);
  // One line is loaded again, to see that the numbers still mean the same lines.
  const address = new URL(link.href);
  address.searchParams.set(link.rel === "prev" ? "to" : "from", numberOf(shown));
  const loaded = [...(await linesAt(address, [link.rel]))];
  if (loaded.length === 0) {
    location.assign(link.href);
    return;
  }
  const timeOf = (line) => linkOf(line).searchParams.get("at")?.split(".")[0];
  const again = loaded.find((line) => line.matches(".line") && numberOf(line) === numberOf(shown) && timeOf(line) === timeOf(shown));
  if (!again) {
    link.replaceWith(note("Its node has rotated the log since this page was loaded. Go to the start of what is there now"));
    return;
  }
  const top = topOf(shown);
  link.replaceWith(...loaded.filter((line) => line !== again && !(line.matches(".missing") && line.nextElementSibling === again)));
  scrollToLine(shown, top);
  pane.focus({ preventScroll: true });
  follow();
}

// note stands in for lines that are not shown, and leads to the log's start.
function note(text) {
  const link = document.createElement("a");
  link.href = document.querySelector("#start").href;
  link.className = "missing";
  link.textContent = text;
  return link;
}

// mark puts some lines into the address, beside what is looked for.
function mark(first, last = first) {
  const [from, to] = [numberOf(first), numberOf(last)];
  for (const line of allLines()) {
    line.classList.toggle("marked", from <= numberOf(line) && numberOf(line) <= to);
  }
  const address = linkOf(first);
  if (to > from) {
    address.searchParams.set("line", `${from}-${to}`);
  }
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (["q", "regexp", "case", "since", "until"].includes(name)) {
      address.searchParams.set(name, value);
    }
  }
  history.replaceState(history.state, "", address);
}

let anchor = lines?.querySelector(".marked");

function onClick(event) {
  const link = event.target.closest(".number, .more");
  // Where only some lines are shown, a number leads to its surroundings, which are on another page.
  const leavesPage = link?.matches(".filtered .number");
  if (!link || leavesPage || event.ctrlKey || event.metaKey) {
    return;
  }
  event.preventDefault();
  const line = link.closest(".line");
  if (!line) {
    loadMore(link);
  } else if (event.shiftKey && anchor?.isConnected) {
    mark(...[anchor, line].sort((a, b) => numberOf(a) - numberOf(b)));
  } else {
    anchor = line;
    mark(line);
    match.ordinal = 0;
    match.show();
  }
}

// match is the one that is marked. Its ordinal is zero if that is not known.
const match = {
  label: document.querySelector("#found"),
  ordinal: Number(document.querySelector("#found")?.textContent.match(/^(\d+) of/)?.[1] ?? 0),
  count: Number(document.querySelector("#found")?.dataset.count ?? 0),
  show() {
    if (this.count > 0) {
      this.label.textContent = (this.ordinal ? `${this.ordinal} of ` : "") + countLines(this.count);
    }
  },
};

// step goes to the next or the previous match. Only the server knows of those that are not loaded.
function step(event, direction) {
  const from = anchor?.isConnected ? numberOf(anchor) : 0;
  const found = [...lines.querySelectorAll(".found")];
  const next = direction > 0 ? found.find((line) => numberOf(line) > from) : found.findLast((line) => numberOf(line) < from);
  if (next && match.ordinal) {
    event.preventDefault();
    anchor = next;
    mark(next);
    scrollToLine(next);
    match.ordinal += direction;
    match.show();
  } else if (from) {
    const address = new URL(event.currentTarget.href);
    address.searchParams.set(direction > 0 ? "after" : "before", from);
    event.currentTarget.href = address;
  }
}

function setUpFind() {
  const [previous, next] = ["#previous-match", "#next-match"].map((id) => document.querySelector(id));
  if (!next) {
    return;
  }
  previous.addEventListener("click", (event) => step(event, -1));
  next.addEventListener("click", (event) => step(event, 1));
  const field = next.closest("form").elements.q;
  field.focus({ preventScroll: true });
  field.setSelectionRange(field.value.length, field.value.length);
  let goesBack = false;
  field.addEventListener("keydown", (event) => (goesBack = event.shiftKey));
  field.form.addEventListener("submit", (event) => {
    if (field.value === field.defaultValue) {
      event.preventDefault();
      (goesBack ? previous : next).click();
    }
  });
}

// The browser's history has the line that was at the top, since it does not keep the lines that were loaded later.
function notePlace() {
  const line = allLines().find((line) => topOf(line) >= 0);
  const isFollowing = stream && isAtEnd();
  history.replaceState(line && !isFollowing ? { number: numberOf(line), top: topOf(line) } : null, "");
}

async function restorePlace({ number, top }) {
  const find = () => allLines().find((line) => numberOf(line) === number);
  const more = lines.querySelector(".more");
  if (!find() && more) {
    const address = new URL(more.href);
    address.searchParams.delete("to");
    address.searchParams.set("from", number);
    const loaded = await linesAt(address, ["prev", "next"]);
    if (loaded.length > 0) {
      lines.replaceChildren(...loaded);
    }
  }
  if (find()) {
    scrollToLine(find(), top);
  }
}

const notice = document.querySelector("#follow");
// mostLines bounds what a followed log takes of the browser's memory. Past that, it waits until its reader is at its end again.
const mostLines = 5000;
let stream = null;
let hasChanged = false;
const isFull = () => lines && lines.children.length > mostLines && !isAtEnd();

function tell(text) {
  notice.firstElementChild.textContent = text;
  notice.hidden = !text;
}

// follow asks for the lines from the last one on. A tab that is not in view holds no connection, of which a browser has few.
function follow() {
  stream?.close();
  stream = null;
  if (!notice || hasChanged || document.hidden || isFull() || lines?.querySelector(".more[rel=next]")) {
    return;
  }
  const address = new URL(notice.dataset.follow, location.href);
  const last = lines && allLines().at(-1);
  for (const name of last ? ["line", "at"] : []) {
    address.searchParams.set(name, linkOf(last).searchParams.get(name) ?? "");
  }
  const own = new EventSource(address);
  stream = own;
  own.addEventListener("lines", (event) => append(event.data));
  own.addEventListener("fault", (event) => tell(event.data + "."));
  own.addEventListener("changed", onChange);
  own.addEventListener("gone", () => {
    hasChanged = true;
    own.close();
    tell("This pod has gone, and is not in the archive so far.");
  });
  own.addEventListener("error", () => {
    const isRefused = own.readyState === EventSource.CLOSED;
    if (isRefused) {
      tell("The log could not be followed.");
    }
    own.close();
    setTimeout(() => stream === own && follow(), isRefused ? 15000 : 2000);
  });
}

function append(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  prepare(page);
  tell("");
  const wasAtEnd = isAtEnd();
  const last = allLines().at(-1);
  const top = last && topOf(last);
  // A stream starts with the last line again, which may have grown.
  const first = page.querySelector(".line");
  if (last && numberOf(last) === numberOf(first)) {
    last.replaceChildren(...first.childNodes);
    first.remove();
  }
  match.count += page.querySelectorAll(".found").length;
  match.show();
  lines.querySelector(".empty")?.remove();
  lines.append(...page.body.children);
  document.querySelector("#total").textContent = countLines(numberOf(lines.lastElementChild));
  if (wasAtEnd) {
    dropOldLines();
    pane.scrollTop = pane.scrollHeight;
  } else if (last) {
    scrollToLine(last, top);
  }
  if (isFull()) {
    follow();
  }
}

function dropOldLines() {
  if (lines.children.length <= mostLines) {
    return;
  }
  [...lines.children].slice(0, -mostLines / 2).forEach((line) => line.remove());
  lines.prepend(note("Earlier lines are no longer shown. Go to the start"));
}

// onChange does not take away the lines that someone is reading.
function onChange() {
  hasChanged = true;
  stream.close();
  if (!pane || (isAtEnd() && !lines.querySelector(".marked"))) {
    location.replace(notice.dataset.current);
  } else {
    tell("This attempt has ended.");
  }
}

function setUpSwitch(box) {
  const stored = localStorage.getItem(box.id);
  box.checked = stored === null ? box.checked : stored === "true";
  box.addEventListener("change", () => localStorage.setItem(box.id, box.checked));
}

async function setUp() {
  if (pane) {
    document.querySelectorAll(".switches input").forEach(setUpSwitch);
    prepare(lines);
    setUpFind();
    pane.addEventListener("click", onClick);
    if (history.state) {
      await restorePlace(history.state);
    } else if (anchor) {
      scrollToLine(anchor);
    }
    // A line that was linked to by its number alone gets its time.
    if (anchor?.isConnected && new URLSearchParams(location.search).has("line")) {
      mark(anchor, [...lines.querySelectorAll(".marked")].at(-1));
    }
    pane.addEventListener("scrollend", notePlace);
    pane.addEventListener("scrollend", () => stream || follow());
  }
  document.addEventListener("visibilitychange", follow);
  follow();
}

setUp();
