// Keys, dialogs, selection and the live log. Pages come from the server, and htmx swaps parts of them.
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const on = (name, handle) => document.addEventListener(name, handle);
const TYPING = "textarea, select, input:not([type=checkbox])";

function toast(text) {
  const box = one("#toast").content.firstElementChild.cloneNode(true);
  one("span", box).textContent = text;
  one(".toasts").replaceChildren(box);
  setTimeout(() => box.remove(), 8000);
}

// Selection

const ticked = () => all("[data-row] input[type=checkbox]:checked");

function showSelection() {
  const boxes = ticked();
  for (const bar of all(".selection")) bar.hidden = !boxes.length;
  for (const count of all("[data-count]")) {
    const number = boxes.filter((box) => !count.dataset.count || count.dataset.count in box.dataset).length;
    count.textContent = number;
    const optional = count.closest("[data-if-any]");
    if (optional) optional.hidden = !number;
  }
}

on("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    for (const box of all("[data-row] input:enabled", target.closest(".card"))) box.checked = target.checked;
  }
  showSelection();
});

// Buttons

let borrowed = null; // The box that was ticked only because a key was pressed on its row.

function openDialog(dialog) {
  const row = document.activeElement.closest("[data-row]");
  borrowed = !ticked().length && row ? one("input[type=checkbox]", row) : null;
  if (borrowed) borrowed.checked = true;
  if (one("[data-count]", dialog) && !ticked().length) return;
  showSelection();
  dialog.showModal();
}

document.addEventListener("close", () => {
  if (borrowed) borrowed.checked = false;
  borrowed = null;
  showSelection();
}, true);

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  document.cookie = `greenbump_theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

on("click", async ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.dialog) openDialog(one(`#${button.dataset.dialog}`));
  if ("close" in button.dataset) button.closest("dialog").close();
  if ("switchTheme" in button.dataset) switchTheme();
  if (button.dataset.copy) {
    const field = one(`#${button.dataset.copy}`);
    field.select();
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  }
});

let confirmed = null;

function ask(button) {
  const [question, ...rest] = button.dataset.confirm.split(/(?<=\?) /);
  one("#confirm-title").textContent = question;
  one("#confirm-text").textContent = rest.join(" ");
  Object.assign(one("#confirmed"), {
    textContent: button.textContent,
    className: button.matches(".danger") ? "danger" : "primary",
    onclick() {
      confirmed = button;
      button.form.requestSubmit(button);
      confirmed = null;
    },
  });
  one("#confirm").showModal();
}

on("submit", (event) => {
  const button = event.submitter;
  if (event.defaultPrevented || !button) return;
  const doubtful = button.dataset.confirm && button !== confirmed;
  if (button.ariaBusy || doubtful) event.preventDefault();
  if (!doubtful) button.ariaBusy = "true";
  else if (!button.ariaBusy) ask(button);
});

addEventListener("pageshow", () => {
  for (const button of all("[aria-busy]")) button.ariaBusy = null;
  showSelection();
});

// Keys

function move(step) {
  const rows = all("[data-row]:has([data-open])");
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  const row = rows[at < 0 ? 0 : at + step];
  if (row) one("[data-open]", row).focus({ focusVisible: true });
}

const ROW_KEYS = {
  j: () => move(1),
  k: () => move(-1),
  x: () => document.activeElement.closest("[data-row]")?.querySelector("input[type=checkbox]")?.click(),
  "/": () => one("[type=search]")?.select(),
};
let prefix = "";

on("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.metaKey || event.ctrlKey)) return target.form?.requestSubmit();
  if (event.metaKey || event.ctrlKey || event.altKey || one("dialog[open]")) return;
  if (target.matches("[type=search]") && (key === "Escape" || key === "ArrowDown")) {
    event.preventDefault();
    target.blur();
    return move(1);
  }
  if (target.matches(TYPING)) return;
  if (key === "Escape") {
    for (const box of all("[data-all]:checked").concat(ticked())) box.checked = false;
    return showSelection();
  }
  const chord = prefix + key;
  prefix = chord === "g" ? "g " : "";
  const control = all("[data-key]").find((element) => element.dataset.key === chord);
  if (!control && !ROW_KEYS[chord]) return;
  event.preventDefault();
  if (control) control.click();
  else ROW_KEYS[chord]();
});

// htmx

on("htmx:beforeRequest", (event) => {
  // A region that refreshes itself waits while somebody is using it.
  const region = event.detail.elt;
  if (!region.matches("[data-live]")) return;
  const typing = region.contains(document.activeElement) && document.activeElement.matches(TYPING);
  if (document.hidden || typing || ticked().length || one("dialog[open]")) event.preventDefault();
});

let unfolded = [];

on("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt.matches("[data-live]") && (ticked().length || one("dialog[open]"))) {
    detail.shouldSwap = false;
  }
  unfolded = all("details[id][open]", detail.target).map((details) => details.id);
});

on("htmx:afterSwap", () => {
  for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  showSelection();
});

const placeForRefusal = (element) => element.closest("form")?.querySelector(".error:not([id])");

on("htmx:beforeSend", ({ detail }) => placeForRefusal(detail.elt)?.setAttribute("hidden", ""));

function complain({ elt }, text) {
  const place = placeForRefusal(elt);
  if (place) Object.assign(place, { textContent: text, hidden: false });
  else toast(text);
}

on("htmx:responseError", ({ detail }) => {
  const explained = detail.xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  complain(detail, explained ? detail.xhr.responseText : "That did not work. Reload the page and try again.");
});
on("htmx:sendError", ({ detail }) => complain(detail, "Greenbump does not answer. Check that it is running."));

// The live log

const MOST_LINES = 5000;

function follow(page) {
  const source = new EventSource(page.dataset.stream);
  source.onopen = () => (one("#offline").hidden = true);
  source.onerror = () => {
    setTimeout(() => (one("#offline").hidden = source.readyState === EventSource.OPEN || !page.dataset.stream), 3000);
  };
  source.onmessage = ({ data }) => {
    const { log, steps, turn } = JSON.parse(data);
    const lines = one("#lines[data-follow]");
    if (lines) append(lines, log);
    if (steps) one("#steps").innerHTML = steps;
    if (turn) htmx.trigger(document.body, "turn");
    if (one("#queued")) htmx.trigger(document.body, "changed");
  };
  source.addEventListener("end", () => {
    source.close();
    delete page.dataset.stream;
    htmx.trigger(document.body, "changed");
  });
}

function append(lines, html) {
  one("#silence")?.remove();
  lines.insertAdjacentHTML("beforeend", html);
  if (lines.childElementCount <= MOST_LINES || lines.parentElement.scrollTop < -1) return;
  for (const line of [...lines.children].slice(0, -MOST_LINES / 2)) line.remove();
  one("#trimmed").hidden = false;
}

function tick() {
  for (const clock of all("[data-seconds]")) {
    clock.began ??= Date.now() - clock.dataset.seconds * 1000;
    const seconds = Math.floor((Date.now() - clock.began) / 1000);
    clock.textContent = seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${`${seconds % 60}`.padStart(2, 0)}s`;
  }
}

for (const page of all("[data-stream]")) {
  follow(page);
  setInterval(tick, 250);
}
for (const link of all("nav > [aria-current]")) {
  const [own, strip] = [link, link.parentElement].map((element) => element.getBoundingClientRect());
  link.parentElement.scrollLeft = own.left - strip.left - (strip.width - own.width) / 2;
}
setTimeout(() => all(".toast.success").forEach((box) => box.remove()), 5000);
