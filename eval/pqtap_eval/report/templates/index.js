"use strict";

// The first number in a cell. NaN where nothing was measured.
function amount(cell) {
  const text = cell.dataset.value ?? cell.textContent;
  return parseFloat(text.replace("[", "").replace(/,(?=\d)/g, "").replace("\u2212", "-").replace("\u221e", "Infinity"));
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (heading.matches(".text") && !a.dataset.value) {
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    }
    return isNaN(amount(a)) - isNaN(amount(b)) || sign * (amount(a) - amount(b)) || 0;
  };
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort(compare));
}

function filterRows(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const row of input.parentElement.querySelectorAll("tbody tr")) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

const picker = document.getElementById("campaign");

function showCampaign(name) {
  picker.value = name;
  for (const article of document.querySelectorAll("article")) article.hidden = article.dataset.campaign !== name;
}

function findCampaign(text) {
  const words = text.toLowerCase().split(/\s+/);
  for (const option of picker.options) option.hidden = !words.every((word) => option.text.toLowerCase().includes(word));
  const first = picker.querySelector("option:not([hidden])");
  if (first) showCampaign(first.value);
}

function followLink() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (picker && target?.closest("article")) showCampaign(target.closest("article").dataset.campaign);
  target?.scrollIntoView();
}

function showMeasure(select) {
  for (const figure of select.parentElement.querySelectorAll("figure")) {
    figure.hidden = (figure.dataset.measure ?? "") !== select.value;
  }
}

// Each graph brings its own script, so each gets a frame. That script keeps its zoom in the address,
// which a frame without an address may not change.
async function showFlame(details) {
  const bytes = Uint8Array.from(atob(details.dataset.flame), (character) => character.charCodeAt(0));
  const svg = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  const frame = document.createElement("iframe");
  frame.title = "Flame graph";
  frame.height = Number(svg.match(/<svg[^>]* height="(\d+)"/)[1]) + 8;
  frame.srcdoc = `<!DOCTYPE html><script>history.replaceState = () => {};<\/script>
    <style>body { margin: 0 } body > svg { display: block; width: 100% }</style><body>${svg.slice(svg.indexOf("<svg"))}`;
  details.append(frame);
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const input of document.querySelectorAll(".table input")) {
  input.addEventListener("input", () => filterRows(input));
}
for (const details of document.querySelectorAll("[data-flame]")) {
  details.addEventListener("toggle", () => showFlame(details), { once: true });
}
for (const select of document.querySelectorAll(".main select")) {
  select.addEventListener("change", () => showMeasure(select));
}
picker?.addEventListener("change", () => showCampaign(picker.value));
document.getElementById("search")?.addEventListener("input", (event) => findCampaign(event.target.value));
addEventListener("hashchange", followLink);
followLink();
